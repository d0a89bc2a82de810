//go:build linux

package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/schema"
)

func (k *task) content(name string) string {
	content, _ := os.ReadFile(k.path(name)) // A file that is missing has no content.
	return string(content)
}

func (k *task) expectContent(name, want string) {
	k.t.Helper()
	if got := k.content(name); got != want {
		k.t.Errorf("%s holds %.200q, want %q", name, got, want)
	}
}

// startAndPauseCopier makes the file "out" act as one on a server that is down, once it has a first line.
func (k *task) startAndPauseCopier() (pid int) {
	k.Assignment.Output = "out"
	k.start()
	agenttest.Eventually(k.t, "the first line", func() bool { return k.content("out") != "" })
	pid = ReadRecord(k.dir).Copiers[0]
	must(k.t, syscall.Kill(pid, syscall.SIGSTOP))
	k.write("go", "", 0o644)
	return pid
}

const awaitGo = "echo first; until [ -e go ]; do sleep 0.01; done; "

func TestOutputFilesAreAppendedToAndTheNodeKeepsItsCopy(t *testing.T) {
	shared := agenttest.SharedDir(t)
	for _, c := range []struct{ output, error, out, err string }{
		{"logs/$(CLUSTERCTL_TASK)/out", "", "o\ne\n", ""},
		{"logs/$(CLUSTERCTL_TASK)/out", shared + "/logs/err", "o\ne\no\n", "e\n"},
		{"", "logs/err", "o\ne\no\n", "e\ne\n"},
		{"/dev/null", "logs/err", "o\ne\no\n", "e\ne\ne\n"},
	} {
		task := newScript(t, "echo o; echo e >&2; ls /proc/self/fd > descriptors")
		task.WorkDir, task.Assignment.Workdir = shared, shared
		task.Assignment.Output, task.Assignment.Error = c.output, c.error
		task.Assignment.Variables = schema.Environment{"CLUSTERCTL_TASK": "7"}
		if got := task.run() + task.output(output.Stderr); got != "o\ne\n" {
			t.Errorf("the node's copy is %q", got)
		}
		task.expectContent("logs/7/out", c.out)
		task.expectContent("logs/err", c.err)
		task.expectContent("descriptors", "0\n1\n2\n3\n") // The last is that of ls itself.
		for _, pid := range ReadRecord(task.dir).Copiers {
			agenttest.Eventually(t, "the copier to be reaped", func() bool { return syscall.Kill(pid, 0) != nil })
		}
	}
}

func TestAnOutputFileIsTheUsersAndTakesTheirRights(t *testing.T) {
	agenttest.NeedRoot(t)
	task := newScript(t, awaitGo)
	task.Account, task.Assignment.Output = stranger, "made/out"
	task.Assignment.Inherited = &schema.Inheritance{Umask: new(schema.Umask(0o027))}
	task.start()
	agenttest.Eventually(t, "the first line", func() bool { return task.content("made/out") != "" })
	for name, mode := range map[string]uint32{"made": 0o750, "made/out": 0o640} {
		var status syscall.Stat_t
		must(t, syscall.Stat(task.path(name), &status))
		if int(status.Uid) != stranger.UID || status.Mode&0o777 != mode {
			t.Errorf("%s is of user %d, with mode %o", name, status.Uid, status.Mode)
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", ReadRecord(task.dir).Copiers[0]))
	must(t, err)
	if !strings.Contains(string(status), "Uid:\t54321\t54321\t54321") {
		t.Errorf("the copier is not the user's:\n%s", status)
	}

	refused := newScript(t, "echo written")
	refused.Account, refused.Assignment.Output = stranger, "link"
	refused.write("roots", "", 0o644)
	must(t, os.Symlink("roots", refused.path("link")))
	refused.start()
	refused.expectExit(schema.ExitOwn, 126, `cannot write an output file as stranger: permission denied`)
	refused.expectContent("roots", "")
}

func TestWhatIsNoFileKeepsATaskFromStarting(t *testing.T) {
	for name, why := range map[string]string{".": "is a directory", "/dev/stdout": "not a regular file", "file/out": "not a directory"} {
		task := newScript(t, "touch ran")
		task.write("file", "", 0o644)
		task.Assignment.Output = name
		task.start()
		if record := task.expectExit(schema.ExitOwn, 126, why); !record.StartedAt.IsZero() {
			t.Errorf("with %s, the task started", name)
		}
	}
}

func TestAFailedStartIsInTheFile(t *testing.T) {
	task := newTask(t, "no-such-program")
	task.Assignment.Output = "out"
	task.start()
	record := task.expectExit(schema.ExitOwn, 127, "not found")
	task.expectContent("out", "[clusterctl: "+record.Exit.Message+"]\n")
}

func TestTasksThatShareAFileKeepTheirLinesWhole(t *testing.T) {
	shared := agenttest.SharedDir(t)
	var tasks []*task
	for _, letter := range []string{"a", "b", "c"} {
		task := newScript(t, "yes "+strings.Repeat(letter, 10)+" | head -n 100000")
		task.WorkDir, task.Assignment.Output = shared, filepath.Join(shared, "logs/all")
		task.start()
		tasks = append(tasks, task)
	}
	for _, task := range tasks {
		task.expectExit(schema.ExitOwn, 0, "")
	}
	counts := map[string]int{}
	for line := range strings.Lines(tasks[0].content("logs/all")) {
		counts[line]++
	}
	if len(counts) != 3 || counts["aaaaaaaaaa\n"] != 100000 || counts["bbbbbbbbbb\n"] != 100000 || counts["cccccccccc\n"] != 100000 {
		t.Errorf("the lines are %v", counts)
	}
}

func TestAnUnfinishedLineAndLastWordsReachTheFile(t *testing.T) {
	task := newScript(t, "trap 'printf saved; exit' TERM; printf 50%%; while :; do sleep 0.01; done 2>/dev/null")
	task.Assignment.Output = "out"
	task.start()
	agenttest.Eventually(t, "the unfinished line", func() bool { return task.content("out") == "50%" })
	task.stop(time.Hour)
	task.wait()
	task.expectContent("out", "50%saved")
}

func TestAFullDiskCostsOnlyTheFile(t *testing.T) {
	task := newScript(t, "head -c 1000000 /dev/zero; "+awaitGo+"echo last")
	disk := agenttest.SmallDisk(t, "size=256k")
	must(t, os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, 128<<10), 0o600))
	must(t, os.Symlink(filepath.Join(disk, "out"), task.path("out")))
	task.Assignment.Output = "out"
	task.start()
	const complaint = `an output file lacks some of the output: no space left on device`
	agenttest.Eventually(t, "the complaint", func() bool { return strings.Contains(task.output(output.Stderr), complaint) })
	agenttest.Eventually(t, "the first line", func() bool { return strings.HasSuffix(task.output(output.Stdout), "first\n") })
	must(t, os.Remove(filepath.Join(disk, "ballast")))
	task.write("go", "", 0o644)
	task.expectExit(schema.ExitOwn, 0, complaint)
	if got := len(task.output(output.Stdout)); got != 1000000+len("first\nlast\n") {
		t.Errorf("the node's copy has %d bytes", got)
	}
	if got := task.content("out"); !strings.Contains(got, "bytes of output could not be written here]") {
		t.Errorf("the file ends in %q", got[max(0, len(got)-200):])
	}
}

func TestAFileInMemoryGrowsByNoMoreThanTheMemoryLimit(t *testing.T) {
	task := newScript(t, "yes | head -c 3000000")
	must(t, os.Symlink(filepath.Join(agenttest.SmallDisk(t, "size=8m"), "out"), task.path("out")))
	task.Assignment.Output, task.Assignment.MemoryLimit = "out", 1<<20
	task.start()
	task.expectExit(schema.ExitOwn, 0, "has grown by the task's memory limit")
	if got := task.content("out"); len(got) < 1<<19 || len(got) > 1<<20+100 || !strings.Contains(got, "could not be written here]") {
		t.Errorf("the file has %d bytes", len(got))
	}
}

func TestAFileThatTakesNothingHoldsUpNeitherTheTaskNorItsEnd(t *testing.T) {
	task := newScript(t, awaitGo+"head -c 20000000 /dev/zero")
	task.StartTimeout = 2 * time.Second
	copier := task.startAndPauseCopier()
	task.expectExit(schema.ExitOwn, 0, `an output file lacks some of the output: it took nothing for 2s`)
	if got := len(task.output(output.Stdout)); got != len("first\n")+20000000 {
		t.Errorf("the node's copy has %d bytes", got)
	}
	agenttest.Eventually(t, "the copier's end", func() bool { return !agenttest.IsAlive(copier) })
}

func TestAFileThatReturnsSaysHowMuchItMissed(t *testing.T) {
	task := newScript(t, awaitGo+"head -c 20000000 /dev/zero; echo $$ > done; exec sleep 1000")
	task.StartTimeout = 2 * time.Second
	copier := task.startAndPauseCopier()
	task.pid("done")
	must(t, syscall.Kill(copier, syscall.SIGCONT))
	task.stop(0)
	task.wait()
	content := task.content("out")
	missing := 20000000 - strings.Count(content, "\x00")
	if marks := regexp.MustCompile(`\[.*\]`).FindAllString(content, -1); len(marks) != 1 || !strings.Contains(marks[0], fmt.Sprintf(" %d bytes", missing)) {
		t.Errorf("the file misses %d bytes, and says %q", missing, marks)
	}
}

func TestASlowFileMissesNothing(t *testing.T) {
	task := newScript(t, awaitGo+"head -c 20000000 /dev/zero")
	copier := task.startAndPauseCopier()
	agenttest.Eventually(t, "a full queue", func() bool { return output.StoredBytes(task.dir) > 8<<20 })
	must(t, syscall.Kill(copier, syscall.SIGCONT))
	if record := task.wait(); record.Exit.Message != "" || len(task.content("out")) != len("first\n")+20000000 {
		t.Errorf("the file has %d bytes, and the exit is %+v", len(task.content("out")), record.Exit)
	}
}

func TestAKilledCopierIsReported(t *testing.T) {
	task := newScript(t, awaitGo+"head -c 20000000 /dev/zero")
	must(t, syscall.Kill(task.startAndPauseCopier(), syscall.SIGKILL))
	task.expectExit(schema.ExitOwn, 0, "the process that wrote it was killed")
}
