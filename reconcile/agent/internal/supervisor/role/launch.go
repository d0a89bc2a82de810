//go:build linux

package role

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/envfile"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// launchOrder is what a supervisor tells its launcher. The workdir is always set.
type launchOrder struct {
	Order
	Process Process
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
func (o launchOrder) send(orders, reports *os.File) (last launchReport) {
	defer closeAll(orders, reports)
	// A launcher that does not get its order reports nothing.
	_ = json.NewEncoder(orders).Encode(o)
	if !awaitClose(reports, o.StartTimeout) {
		_ = syscall.Kill(o.Process.PID, syscall.SIGKILL)
		return launchReport{Code: CodeCannotRun, Failure: fmt.Sprintf(
			"not started after %s: see that its workdir, env_file and program can be read on the node without waiting", o.StartTimeout)}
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

// launch becomes the command, or exits. Until it has dropped its privileges, it touches nothing that the job names.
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
	if err := become(l.User); err != nil {
		l.fail(CodeCannotRun, "cannot become the user %s: %v", l.User.Name, err)
	}
	if err := os.Chdir(l.Workdir); err != nil {
		l.fail(CodeCannotRun, "cannot enter the workdir %.200q as %s: %v; name a folder that this user can enter on the node",
			l.Workdir, l.User.Name, withoutPath(err))
	}
	environment, err := l.environment()
	if err != nil {
		l.fail(CodeCannotRun, "the env_file %.200q must be a file of NAME=value lines that the user %s can read on the node: %v",
			l.EnvFile, l.User.Name, withoutPath(err))
	}
	l.execute(l.command(environment), environment)
}

func (l *launching) report(report launchReport) { _ = json.NewEncoder(l.reports).Encode(report) }

// fail exits. Other users can read its message, which so holds no value of the environment.
func (l *launching) fail(code int, format string, arguments ...any) {
	l.report(launchReport{Code: code, Failure: fmt.Sprintf(format, arguments...)})
	os.Exit(code)
}

func become(user User) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return errors.Join(syscall.Setgroups(user.Groups), syscall.Setgid(user.GID), syscall.Setuid(user.UID))
}

func (l *launching) defaults() map[string]string {
	return map[string]string{"HOME": l.User.Home, "USER": l.User.Name, "PATH": defaultPath}
}

func (l *launching) environment() (map[string]string, error) {
	environment := l.defaults()
	if l.EnvFile != "" {
		file, err := os.Open(l.EnvFile)
		if err != nil {
			return nil, err
		}
		defer closeAll(file)
		secrets, err := envfile.Read(file)
		if err != nil {
			return nil, err
		}
		maps.Copy(environment, secrets)
	}
	maps.Copy(environment, l.Env)
	maps.Copy(environment, l.Variables)
	return environment, nil
}

// command replaces $(NAME) for the variables that clusterctl sets. Any other is a shell's to read.
func (l *launching) command(environment map[string]string) []string {
	var pairs []string
	for _, variables := range []map[string]string{l.defaults(), l.Variables} {
		for name := range variables {
			pairs = append(pairs, "$("+name+")", environment[name])
		}
	}
	replacer := strings.NewReplacer(pairs...)
	command := slices.Clone(l.Command)
	for index, word := range command {
		command[index] = replacer.Replace(word)
	}
	return command
}

func (l *launching) execute(command []string, environment map[string]string) {
	if len(command) == 0 {
		l.fail(codeNotFound, "the job has no command")
	}
	name := l.Command[0]
	program, err := findProgram(command[0], environment["PATH"])
	switch {
	case err == nil:
	case !errors.Is(err, fs.ErrNotExist):
		l.fail(CodeCannotRun, "cannot run %.200q as %s: %v; name a file that this user may execute", name, l.User.Name, withoutPath(err))
	case strings.Contains(name, " "):
		l.fail(codeNotFound, "%.200q was not found: a command runs without a shell, so give each word apart, or use sh -c", name)
	default:
		l.fail(codeNotFound, "%.200q was not found: install it on the node, give its full path, or set PATH in the job's env", name)
	}
	var entries []string
	for _, variable := range slices.Sorted(maps.Keys(environment)) {
		entries = append(entries, variable+"="+environment[variable])
	}
	l.report(launchReport{StartedAt: time.Now()})
	err = syscall.Exec(program, command, entries)
	l.fail(CodeCannotRun, "cannot run %.200q: %s", name, explainExec(err))
}

// findProgram searches as a shell does. A relative folder in the list is the user's own choice.
func findProgram(name, folders string) (string, error) {
	if strings.Contains(name, "/") {
		return name, checkProgram(name)
	}
	if folders != "" {
		for folder := range strings.SplitSeq(folders, ":") {
			if program := path.Join(folder, name); checkProgram(program) == nil {
				return program, nil
			}
		}
	}
	return "", fs.ErrNotExist
}

func checkProgram(file string) error {
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	return syscall.Access(file, unix.X_OK)
}

func explainExec(err error) string {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return "its interpreter is missing; check its #! line, which must not end in CRLF"
	case errors.Is(err, syscall.ENOEXEC):
		return "it is not a program for this node; a script needs a first line such as #!/bin/sh"
	case errors.Is(err, syscall.E2BIG):
		return "its arguments and environment are too long; Linux takes at most 128 KiB in each one"
	}
	return err.Error()
}

// withoutPath returns the system's bare error, if err has one.
func withoutPath(err error) error {
	if bare, ok := errors.AsType[syscall.Errno](err); ok {
		return bare
	}
	return err
}
