//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/schema"
)

// daemon leaves a process in a session of its own, with no parent, no environment and none of the task's pipes.
const daemon = `(env -i setsid sh -c 'trap "" TERM; echo $$ >daemon; exec sleep 600' >/dev/null 2>&1 &); until [ -s daemon ]; do sleep 0.01; done; `

func TestExitCodes(t *testing.T) {
	for script, code := range map[string]int{"true": 0, "exit 42": 42, "kill -9 $$": 137, "kill 0": 143} {
		task := newScript(t, script)
		task.start()
		if record := task.expectExit(schema.ExitOwn, code, ""); record.StartedAt.IsZero() || record.Exit.At.Before(record.StartedAt) {
			t.Errorf("%s: the record is %+v", script, record)
		}
	}
}

func TestOutputIsWholeAndInOrder(t *testing.T) {
	task := newScript(t, "echo first >&2; head -c 3000000 /dev/zero")
	if got := task.run(); got != strings.Repeat("\x00", 3_000_000) {
		t.Errorf("stdout has %d bytes", len(got))
	}
	page, err := output.Read(task.dir, 0, 0)
	must(t, err)
	if first := page.Chunks[0]; first.Stream != output.Stderr || string(first.Data) != "first\n" {
		t.Errorf("the output starts with %s %.20q", first.Stream, first.Data)
	}
}

func TestADaemonThatIsLeftBehindIsKilled(t *testing.T) {
	task := newScript(t, daemon+"exit 3")
	task.Assignment.Grace = schema.Duration(50 * time.Millisecond)
	task.start()
	task.expectExit(schema.ExitOwn, 3, "")
	expectGone(t, task.pid("daemon"))
}

func TestAStopGivesEveryProcessItsGrace(t *testing.T) {
	task := newScript(t, `setsid sh -c 'trap "until [ -e go ]; do sleep 0.01; done; echo saved; exit" TERM; echo $$ >worker; while :; do sleep 0.01; done' & echo $$ >main; wait`)
	task.start()
	main, worker := task.pid("main"), task.pid("worker")
	agenttest.Eventually(t, "the start", func() bool { return !ReadRecord(task.dir).StartedAt.IsZero() })
	must(t, syscall.Kill(worker, syscall.SIGSTOP))
	must(t, task.handle.Stop(nil))
	agenttest.Eventually(t, "the command's end", func() bool { return !agenttest.IsAlive(main) })
	if exit := ReadRecord(task.dir).Exit; exit != nil {
		t.Errorf("an exit is recorded while a process runs: %+v", exit)
	}
	task.write("go", "", 0o644)
	task.expectExit(schema.ExitStopped, 143, "signal 15")
	if got := task.output(output.Stdout); got != "saved\n" {
		t.Errorf("stdout is %q", got)
	}
}

func TestSIGKILLFollowsTheShortestGrace(t *testing.T) {
	task := newScript(t, `trap "" TERM; `+daemon+"echo $$ >main; exec sleep 600")
	task.start()
	main := task.pid("main")
	task.stop(time.Hour)
	task.stop(20 * time.Millisecond)
	task.stop(time.Hour)
	task.expectExit(schema.ExitStopped, 137, "signal 9")
	expectGone(t, main, task.pid("daemon"))
}

func TestAStopRightAfterTheStartIsNeverMissed(t *testing.T) {
	for step := range 20 {
		task := newTask(t, "sleep", "600")
		task.start()
		time.Sleep(time.Duration(step) * 500 * time.Microsecond) // Any moment must do.
		task.stop(time.Hour)
		task.expectExit(schema.ExitStopped, 143, "")
	}
}

func TestTheEndOfASupervisorLosesItsAttemptAndNoOther(t *testing.T) {
	bystander := newScript(t, "echo $$ >main; exec sleep 600")
	for signal, message := range map[syscall.Signal]string{syscall.SIGKILL: "supervisor died", syscall.SIGTERM: "terminated"} {
		task := newScript(t, daemon+"echo $$ >main; exec sleep 600")
		task.Assignment.Grace = schema.Duration(20 * time.Millisecond)
		task.start()
		main := task.pid("main")
		if bystander.handle == nil {
			bystander.start()
		}
		other := bystander.pid("main")
		must(t, task.handle.child.Process.Signal(signal))
		task.expectExit(schema.ExitLost, 0, message)
		expectGone(t, main, task.pid("daemon"))
		if !agenttest.IsAlive(other) {
			t.Error("another attempt was killed")
		}
	}
}

func TestAShutdownThatReachesTheCommandFirstIsNoFailure(t *testing.T) {
	const thenTheSupervisor = `trap "" TERM; (while kill -0 $$; do sleep 0.01; done; kill $PPID) & trap - TERM; `
	for _, end := range []string{"kill $$", "exit 143"} {
		task := newScript(t, thenTheSupervisor+end)
		task.start()
		task.expectExit(schema.ExitLost, 0, "shuts down")
	}
	finished := newScript(t, thenTheSupervisor+"exit 0")
	finished.run()
}

func TestAProcessIdThatIsUsedAgainIsLeftAlone(t *testing.T) {
	bystander := newScript(t, "echo $$ >main; exec sleep 600")
	bystander.start()
	now, err := role.Identify(bystander.pid("main"))
	must(t, err)
	for message, earlier := range map[string]role.Process{
		"node was restarted": {PID: now.PID, StartTicks: now.StartTicks, BootID: "another"},
		"supervisor died":    {PID: now.PID, StartTicks: now.StartTicks - 1, BootID: now.BootID},
		"cut short":          {},
	} {
		task := newTask(t)
		must(t, Record{Process: earlier}.Save(task.dir))
		task.handle = Adopt(task.dir)
		task.expectExit(schema.ExitLost, 0, message)
		if !agenttest.IsAlive(now.PID) {
			t.Fatalf("%s: a stranger was killed", message)
		}
	}
}

func TestNothingOfTheAgentIsPassedOn(t *testing.T) {
	t.Setenv("CLUSTERCTL_TOKEN", "secret")
	held := filepath.Join(t.TempDir(), "held")
	descriptor, err := syscall.Open(held, syscall.O_CREAT|syscall.O_RDWR, 0o600)
	must(t, err)
	defer func() { must(t, syscall.Close(descriptor)) }()
	task := newScript(t, `ls /proc/$$/fd; ls -l /proc/$PPID/fd; cat /proc/$PPID/environ; env`)
	if got := task.run(); !strings.HasPrefix(got, "0\n1\n2\ntotal") || strings.Contains(got, held) || strings.Contains(got, "secret") {
		t.Errorf("the task saw:\n%s", got)
	}
}

func TestATaskHasAFolderOfItsOwn(t *testing.T) {
	tidy := newScript(t, "ls -A; pwd")
	tidy.Assignment.Workdir = ""
	path := strings.TrimSpace(tidy.run())
	if _, err := os.Stat(path); filepath.Dir(path) != tidy.WorkDir || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the empty folder %q: %v", path, err)
	}

	messy := newScript(t, "mkdir cache; echo >cache/file; chmod 500 cache; ln -s .. link; pwd")
	messy.Assignment.Workdir = ""
	messy.write("precious", "", 0o644)
	_, err := os.Stat(filepath.Join(strings.TrimSpace(messy.run()), "cache/file"))
	must(t, err)
	must(t, Remove(messy.dir))
	if left, _ := os.ReadDir(messy.WorkDir); len(left) != 1 || left[0].Name() != "precious" {
		t.Errorf("after the removal there is %v", left)
	}
}

func TestAFullDiskNeitherKillsNorBlocksATask(t *testing.T) {
	agenttest.NeedRoot(t)
	task := newScript(t, "head -c 5000000 /dev/zero && exit 7")
	if err := syscall.Mount("tmpfs", task.dir, "tmpfs", 0, "size=256k"); err != nil {
		t.Skipf("root may not mount a small file system here: %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(task.dir, syscall.MNT_DETACH)) })
	task.start()
	task.expectExit(schema.ExitOwn, 7, "")
	var dropped int
	for line := range strings.Lines(task.output(output.Stderr)) {
		var count int
		_, err := fmt.Sscanf(line, "[clusterctl: %d bytes", &count)
		must(t, err)
		dropped += count
	}
	if kept := len(task.output(output.Stdout)); kept == 0 || kept+dropped != 5_000_000 {
		t.Errorf("%d bytes were kept and %d dropped", kept, dropped)
	}
}
