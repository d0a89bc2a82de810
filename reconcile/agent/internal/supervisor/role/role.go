//go:build linux

// Package role is what a program does when it is started as an attempt's supervisor, launcher or copier.
//
// It takes over during its own initialisation, so that neither process pays for that of the
// whole program, which is most of the cost of a short task. Go initialises packages in the order
// of their paths, each after its imports. So neither this package nor those that it imports may
// use one that comes after gRPC's and etcd's: no schema, regexp, net, os/exec or path/filepath.
package role

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup/group"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
)

// The names, in place of the program's, that tell a process what it was started for. Its one
// argument is the attempt's directory.
const (
	Supervisor = "clusterctl-supervisor"
	launcher   = "clusterctl-launcher"
	copier     = "clusterctl-output"
)

// Program is this very program, even if its file has since been replaced.
const Program = "/proc/self/exe"

// intentVariable tells a process of either role from a program that merely has its name.
const intentVariable = "CLUSTERCTL_INTERNAL_ROLE"

// Environment returns all the variables of either role. The runtime's save threads, a heap for each,
// and system calls. With one processor, a goroutine that blocks in the kernel holds up all others
// until the runtime notices, so a supervisor waits only through Go's poller and for signals.
func Environment() []string {
	return []string{intentVariable + "=1", "GOMAXPROCS=1", "MALLOC_ARENA_MAX=1", "GODEBUG=decoratemappings=0,updatemaxprocs=0"}
}

// Order is what a supervisor reads from its standard input. It holds secrets, and is never stored.
type Order struct {
	Attempt string
	Command []string
	// Program is as much of the Command as every user may read in a message.
	Program string
	// Script, if set, runs in place of the file that the Command names.
	Script *Script
	User   User
	// Input, if set, is what a client gives the command in place of /dev/null.
	Input Input
	// Umask, if nil, is the agent's.
	Umask *uint16
	// With no Workdir, the task gets a folder of its own in Folders.
	Workdir, Folders string
	Env              Layers
	// Container, if set, is what the command runs in.
	Container *container.Spec `json:",omitempty"`
	// Output and Error are the job's files for its output, if any.
	Output, Error string
	// Group has been made, and is removed before the end is recorded.
	Group group.Group
	// MemoryLimit is the group's, as users read it. MemoryBound is the schema.MemoryBound that it comes from.
	MemoryLimit, MemoryBound string
	// MemoryBytes is the same limit, or 0 for none.
	MemoryBytes int64
	Grace       time.Duration
	// StartTimeout bounds the way from the launcher's start to the command's, and each wait for an output file.
	StartTimeout time.Duration
	// Lease is the first; renewals come on the LeasePipe.
	Lease Lease
	// Signals are the first; changes come on the SignalsPipe. The time limit counts from PlacedAt.
	Signals  Signals
	PlacedAt Uptime
	// Pulled is kept in the record, for a later agent to report.
	Pulled time.Duration
}

// User is whom a task runs as.
type User = container.User

// StopRequest is a line on the pipe to a supervisor. With no grace, the order's holds.
type StopRequest struct {
	Grace *time.Duration `json:"grace"`
	// Warns says that the task gets its warning first.
	Warns bool `json:"warns,omitempty"`
}

func init() {
	switch {
	case len(os.Args) != 2, os.Getenv(intentVariable) == "":
	case os.Args[0] == Supervisor:
		go func() { // This one is locked to its thread, so each switch to it would wake that.
			if supervise(os.Args[1]) != nil {
				os.Exit(1)
			}
			syscall.Exit(0) // Under the race detector, os.Exit(0) would hold up the task's end for a second.
		}()
		select {}
	case os.Args[0] == copier:
		if copyToFile() != nil {
			os.Exit(1)
		}
		syscall.Exit(0)
	case os.Args[0] == launcher:
		launch() // Initialisation is locked to the main thread.
	}
}

// The two descriptors that a process of either role inherits, beside the standard three.
const (
	fromParent = 3
	toParent   = 4
)

// inheritPipes returns the two pipes to the parent, which no child will get.
func inheritPipes() (from, to *os.File) {
	unix.CloseOnExec(fromParent)
	unix.CloseOnExec(toParent)
	return os.NewFile(fromParent, "from parent"), os.NewFile(toParent, "to parent")
}

// closeStrays closes every other descriptor that was inherited, such as those that the agent got from its own parent.
func closeStrays() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		// Those that this process opened itself are all marked close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFD, 0); descriptor > toParent && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(descriptor)
		}
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
