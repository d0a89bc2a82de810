//go:build linux

// Package supervisor runs one attempt, in a way that outlives the agent.
//
// The agent executes its own program again as the supervisor, which stays until every process
// of the attempt is gone. The supervisor executes it once more as the launcher, which takes on
// the task's cgroup, user, folder and environment and then becomes the command.
//
// Agent and supervisor share only the attempt's directory: the record, the output and two
// named pipes. The supervisor holds both pipes open from its first instant to its last, so
// any later agent can reach it, and sees its end as the end of a pipe.
package supervisor

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// Plan is all that it takes to run an attempt. It holds secrets, so it travels by pipe and is never stored.
type Plan struct {
	Assignment protocol.Assignment `json:"assignment"`
	Account    account.Account     `json:"account"`
	// WorkDir is where the task gets a folder of its own, if it names no workdir.
	WorkDir string `json:"work_dir"`
	// DeviceEnv is what the task's devices need. It wins over every other variable.
	DeviceEnv schema.Environment `json:"device_env,omitempty"`
	// Group is made with Limits before the start, and removed before the end is recorded.
	Group  cgroup.Group  `json:"group,omitzero"`
	Limits cgroup.Limits `json:"limits,omitzero"`
	// StartTimeout bounds the way from the launcher's start to the command's.
	StartTimeout time.Duration `json:"start_timeout"`
}

// role is the name, in place of the program's, that tells a process what it was started for.
type role string

const (
	supervisorRole role = "clusterctl-supervisor"
	launcherRole   role = "clusterctl-launcher"
)

// Main exits after doing the job of a supervisor or a launcher, if this process was started as one.
func Main() {
	switch {
	case len(os.Args) != 2:
	case role(os.Args[0]) == supervisorRole:
		if supervise(os.Args[1]) != nil {
			os.Exit(1)
		}
		syscall.Exit(0) // Under the race detector, os.Exit(0) would hold up the task's end for a second.
	case role(os.Args[0]) == launcherRole:
		launch()
	}
}

// command returns this very program in another role, even if its file has since been replaced.
// The process gets a session of its own, and nothing of the caller's environment.
func (r role) command(dir string, files ...*os.File) *exec.Cmd {
	return &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        []string{string(r), dir},
		Env:         []string{"GOMAXPROCS=2"},
		Dir:         "/",
		ExtraFiles:  files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

// The two descriptors that a process of either role inherits, beside the standard three.
const (
	fromParent = 3
	toParent   = 4
)

// inheritPipes returns the two pipes to the parent, which no child will get. It closes every
// other descriptor that was inherited, such as those that the agent got from its own parent.
func inheritPipes() (from, to *os.File) {
	unix.CloseOnExec(fromParent)
	unix.CloseOnExec(toParent)
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		// Those that this process opened itself are all marked close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFD, 0); descriptor > toParent && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(descriptor)
		}
	}
	return os.NewFile(fromParent, "from parent"), os.NewFile(toParent, "to parent")
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
