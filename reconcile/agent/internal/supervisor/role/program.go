//go:build linux

package role

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// execute becomes the command, or exits.
func (l *launching) execute(command []string, environment map[string]string) {
	if len(command) == 0 {
		l.fail(codeNotFound, "the job has no command")
	}
	if l.Script != nil {
		command = l.Script.prepare(command, environment)
	}
	program, err := findProgram(command[0], environment["PATH"])
	if err != nil {
		l.failToFind(command[0], err)
	}
	var entries []string
	for _, variable := range slices.Sorted(maps.Keys(environment)) {
		entries = append(entries, variable+"="+environment[variable])
	}
	l.report(launchReport{StartedAt: time.Now()})
	err = syscall.Exec(program, command, entries)
	l.fail(CodeCannotRun, "cannot run %.200q: %s", l.Program, explainExec(err))
}

// failToFind exits, and says what to do about a program that findProgram refused.
func (l *launching) failToFind(program string, err error) {
	name := l.Program
	switch {
	case l.Script != nil && l.Script.Word == 0:
		l.fail(CodeCannotRun, "cannot run %.200q: its interpreter %.200q is missing, or may not be executed", name, program)
	case !errors.Is(err, fs.ErrNotExist):
		l.fail(CodeCannotRun, "cannot run %.200q as %s: %v; name a file that this user may execute", name, l.User.Name, withoutPath(err))
	case !strings.Contains(program, "/") && isFile(program):
		l.fail(codeNotFound, "%.200q was not found in PATH: it is in the workdir, so write %.200q", name, "./"+name)
	case name != l.Command[0]:
		l.fail(codeNotFound, "%.200q was not found: a command runs without a shell, so give each word apart, or use sh -c", name+"…")
	case l.Container != nil:
		l.fail(codeNotFound, "%.200q was not found in the image: give its full path, or set PATH in the job's env", name)
	default:
		l.fail(codeNotFound, "%.200q was not found: install it on the node, give its full path, or set PATH in the job's env", name)
	}
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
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
