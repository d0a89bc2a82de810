//go:build linux

package role

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// launchOrder is what a supervisor tells its launcher. The workdir is always set.
type launchOrder struct {
	Order
	// Process is the task's first, whose mark the launcher takes.
	Process Process
	// Exec is set for a command that is started in a task that runs.
	Exec *execOrder `json:",omitempty"`
}

// launchReport is what a launcher says: that it now runs the command, or why it cannot.
type launchReport struct {
	StartedAt time.Time `json:"started_at,omitzero"`
	Code      int       `json:"code,omitempty"`
	Failure   string    `json:"failure,omitempty"`
	// IsNodeFault says that the failure is none of the job's doing.
	IsNodeFault bool `json:"node_fault,omitempty"`
}

// send returns the launcher's last report, once it has become the command or has ended. It kills
// one that takes too long: a launcher that hangs in exec can run no timer of its own.
func (o launchOrder) send(pid int, orders, reports *os.File) (last launchReport) {
	defer closeAll(orders, reports)
	// A launcher that does not get its order reports nothing.
	_ = json.NewEncoder(orders).Encode(o)
	if !awaitClose(reports, o.StartTimeout) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		return launchReport{Code: CodeCannotRun, Failure: fmt.Sprintf(
			"not started after %s: see that its workdir, env_file, output files and program can be reached on the node without waiting", o.StartTimeout)}
	}
	for decoder := json.NewDecoder(reports); ; {
		var report launchReport
		if decoder.Decode(&report) != nil {
			return last
		}
		last = report
	}
}

// awaitClose reports whether a pipe loses its last writer in time. It reads nothing, so the writers must say little.
func awaitClose(pipe *os.File, timeout time.Duration) (isClosed bool) {
	check := func(descriptor uintptr) bool {
		state := []unix.PollFd{{Fd: int32(descriptor)}}
		_, err := unix.Poll(state, 0)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(state, 0)
		}
		isClosed = state[0].Revents&unix.POLLHUP != 0
		return isClosed
	}
	raw, _ := pipe.SyscallConn() // Only a nil file has none.
	_ = pipe.SetReadDeadline(time.Now().Add(timeout))
	if raw.Read(check) != nil {
		// It may be this process that was paused.
		_ = raw.Control(func(descriptor uintptr) { check(descriptor) })
	}
	_ = pipe.SetReadDeadline(time.Time{})
	return isClosed
}

// launching is the state of a launcher process.
type launching struct {
	launchOrder
	reports *os.File
}

// launch becomes the command, or exits. It touches what the job names only with the user's rights.
func launch() {
	orders, reports := inheritPipes()
	l := &launching{reports: reports}
	if json.NewDecoder(orders).Decode(&l.launchOrder) != nil {
		os.Exit(CodeCannotRun)
	}
	l.Process.takeMark()
	if err := l.Group.Enter(); err != nil {
		l.report(launchReport{Failure: "cannot enter the task's cgroup: " + err.Error(), IsNodeFault: true})
		os.Exit(CodeCannotRun)
	}
	l.rankForMemoryKills()
	allowLockedMemory()
	var environment map[string]string
	if l.Container == nil {
		l.becomeUser()
		environment = l.prepare()
	} else {
		environment = l.prepareContainer()
	}
	if l.Exec != nil {
		l.applyExec(environment)
	}
	command := l.Command
	if !l.isFromShell() {
		command = l.Env.expandCommand(command, environment)
	}
	l.execute(command, environment)
}

func (l *launching) becomeUser() {
	if err := become(l.User); err != nil {
		l.fail(CodeCannotRun, "cannot become the user %s: %v", l.User.Name, err)
	}
}

// prepare enters the workdir, opens the job's files on the node, and returns the task's environment.
func (l *launching) prepare() map[string]string {
	if err := os.Chdir(l.Workdir); err != nil {
		l.fail(CodeCannotRun, "cannot enter the workdir %.200q as %s: %v; name a folder that this user can enter on the node",
			l.Workdir, l.User.Name, withoutPath(err))
	}
	if l.Umask != nil {
		syscall.Umask(int(*l.Umask))
	}
	fromFile, err := l.Env.readFile()
	if err != nil {
		l.fail(CodeCannotRun, "the env_file %.200q must be a file of NAME=value lines that the user %s can read on the node: %v",
			l.Env.File, l.User.Name, withoutPath(err))
	}
	environment := l.Env.merge(l.User, l.Workdir, fromFile)
	if l.Exec == nil {
		l.openFiles(environment)
	}
	return environment
}

func (l *launching) report(report launchReport) { _ = json.NewEncoder(l.reports).Encode(report) }

// fail exits. Other users can read its message, which so holds no value of the environment.
func (l *launching) fail(code int, format string, arguments ...any) {
	l.report(launchReport{Code: code, Failure: fmt.Sprintf(format, arguments...)})
	os.Exit(code)
}

// allowLockedMemory lifts a root agent's limit on locked memory, which InfiniBand needs. Root in a
// container may not have the right to, and then goes as far as its hard limit.
func allowLockedMemory() {
	if os.Geteuid() != 0 {
		return
	}
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		return
	}
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		limit.Cur = limit.Max
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit)
	}
}

func become(user User) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return errors.Join(syscall.Setgroups(user.Groups), syscall.Setgid(user.GID), syscall.Setuid(user.UID))
}

// withoutPath returns the system's bare error, if err has one.
func withoutPath(err error) error {
	if bare, ok := errors.AsType[syscall.Errno](err); ok {
		return bare
	}
	return err
}
