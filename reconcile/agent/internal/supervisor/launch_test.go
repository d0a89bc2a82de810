//go:build linux

package supervisor

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/schema"
)

func TestTheEnvironment(t *testing.T) {
	task := newTask(t, "env")
	task.write("secrets", "TOKEN=t\nBOTH=file\nCUDA_VISIBLE_DEVICES=0\n", 0o644)
	task.Assignment.EnvFile = "secrets"
	task.Assignment.Env = schema.Environment{"BOTH": "env", "HOME": "/mine", "CLUSTERCTL_JOB": "mine"}
	task.Assignment.Variables = schema.Environment{"CLUSTERCTL_JOB": "7", "CUDA_VISIBLE_DEVICES": ""}
	want := []string{"BOTH=env", "CLUSTERCTL_JOB=7", "CUDA_VISIBLE_DEVICES=", "HOME=/mine", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TOKEN=t", "USER=me"}
	if diff := cmp.Diff(want, strings.Fields(task.run())); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyOurOwnVariablesAreReplaced(t *testing.T) {
	task := newTask(t, "echo", "--rank=$(NODE_RANK)", "$(HOME)/$(USER)", "$(MINE) $(date) $HOME $(", "$(NESTED)")
	task.Assignment.Env = schema.Environment{"MINE": "secret"}
	task.Assignment.Variables = schema.Environment{"NODE_RANK": "1", "NESTED": "$(USER)"}
	if got, want := task.run(), "--rank=1 /home/me/me $(MINE) $(date) $HOME $( $(USER)\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheProgramIsFoundByTheJobsPath(t *testing.T) {
	task := newTask(t, "tool")
	task.write("tool", "#!/bin/sh\necho mine", 0o755)
	task.Assignment.Env = schema.Environment{"PATH": "/nowhere:."}
	if got := task.run(); got != "mine\n" {
		t.Errorf("got %q", got)
	}
}

func TestFailedStartsSayWhatToDo(t *testing.T) {
	for _, c := range []struct {
		program, workdir, envFile string
		code                      int
		message                   string
	}{
		{program: "no-such-program", code: 127, message: "set PATH"},
		{program: "./missing", code: 127, message: "not found"},
		{program: "echo hello", code: 127, message: "without a shell"},
		{program: "./data", code: 126, message: "permission denied"},
		{program: "/", code: 126, message: "is a directory"},
		{program: "./windows", code: 126, message: "CRLF"},
		{program: "./bare", code: 126, message: "#!/bin/sh"},
		{program: "true", workdir: "/no/such", code: 126, message: `workdir "/no/such"`},
		{program: "true", envFile: "missing", code: 126, message: "no such file"},
		{program: "true", envFile: "data", code: 126, message: "line 1"},
		{program: "true", envFile: "/dev/zero", code: 126, message: "limit of 1 MiB"},
		{program: "true", envFile: "fifo", code: 126, message: "not started after 50ms"},
	} {
		task := newTask(t, c.program)
		task.write("data", "not a variable", 0o644)
		task.write("windows", "#!/bin/sh\r\ntrue\r\n", 0o755)
		task.write("bare", "true\n", 0o755)
		if task.Assignment.EnvFile = c.envFile; c.envFile == "fifo" {
			must(t, syscall.Mkfifo(task.path("fifo"), 0o644))
			task.StartTimeout = 50 * time.Millisecond
		}
		if c.workdir != "" {
			task.Assignment.Workdir = c.workdir
		}
		task.start()
		if record := task.expectExit(schema.ExitOwn, c.code, c.message); !record.StartedAt.IsZero() {
			t.Errorf("%+v counts as started", c)
		}
	}
}

func TestATaskHasItsUsersIdentity(t *testing.T) {
	agenttest.NeedRoot(t)
	task := newScript(t, "id -u; id -G; stat -c '%u %g %a' .; grep CapEff /proc/self/status; echo reopened >/dev/stderr")
	task.Account, task.Assignment.Workdir = stranger, ""
	if got, want := task.run(), "54321\n54322 54323\n54321 54322 700\nCapEff:\t0000000000000000\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := task.output(output.Stderr); got != "reopened\n" {
		t.Errorf("stderr is %q", got)
	}
}

func TestAJobsFilesAreReachedWithItsUsersRights(t *testing.T) {
	agenttest.NeedRoot(t)
	for name, change := range map[string]func(*task){
		"env_file": func(k *task) { k.Assignment.EnvFile = "private/variables" },
		"workdir":  func(k *task) { k.Assignment.Workdir = k.path("private/open") },
		"program":  func(k *task) { k.Assignment.Command = []string{"private/tool"} },
	} {
		t.Run(name, func(t *testing.T) {
			task := newTask(t, "true")
			task.Account = stranger
			must(t, os.Mkdir(task.path("private"), 0o700))
			must(t, os.Mkdir(task.path("private/open"), 0o755))
			task.write("private/variables", "A=1", 0o644)
			task.write("private/tool", "#!/bin/sh", 0o755)
			change(task)
			task.start()
			task.expectExit(schema.ExitOwn, 126, "permission denied")
		})
	}
}

func TestTheJobsEnvironmentReachesOnlyTheCommand(t *testing.T) {
	task := newScript(t, "cat /proc/$PPID/environ")
	// A Go program that started with this would write to stderr.
	task.Assignment.Env = schema.Environment{"GODEBUG": "inittrace=1"}
	if got := task.run() + task.output(output.Stderr); got != strings.Join(role.Environment(), "\x00")+"\x00" {
		t.Errorf("got %q", got)
	}
}

// A lease holds up whoever opens the file, as a file server that is away does.
func TestAProgramThatCannotBeLoadedInTimeNeverStarts(t *testing.T) {
	task := newTask(t, "./leased")
	task.StartTimeout = 500 * time.Millisecond
	task.write("leased", "#!/bin/sh\n", 0o755)
	program, err := os.Open(task.path("leased"))
	must(t, err)
	defer closeAll(program)
	if _, err := unix.FcntlInt(program.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		t.Skipf("this file system gives no lease: %v", err)
	}
	task.start()
	if record := task.expectExit(schema.ExitOwn, 126, "not started after 500ms"); !record.StartedAt.IsZero() {
		t.Error("it counts as started")
	}
}

func TestAProgramIsNotTakenOverForItsNameAlone(t *testing.T) {
	for _, name := range []string{role.Supervisor, "clusterctl-launcher"} {
		namesake := &exec.Cmd{Path: role.Program, Args: []string{name, "-test.list=^" + t.Name() + "$"}}
		if printed, err := namesake.Output(); err != nil || !strings.Contains(string(printed), t.Name()) {
			t.Errorf("as %s, main did not run: %q, %v", name, printed, err)
		}
	}
}
