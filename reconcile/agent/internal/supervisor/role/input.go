//go:build linux

package role

import (
	"cmp"
	"os"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// longestSizeWait is how long a task with a terminal waits for its client, so that it starts with
// the right size. After that it starts with the usual one, and is resized.
const longestSizeWait = 5 * time.Second

var usualSize = session.Size{Rows: 24, Columns: 80}

// taskStdio is what the task's own command reads and writes.
type taskStdio struct {
	// ours has no input if the job has none. If it has, log takes what the client gets to the task's output too.
	ours, theirs, log stdio
}

// openTaskStdio takes over stdout and stderr, which lead to the task's output.
func openTaskStdio(order Order, stdout, stderr *os.File) (files taskStdio, err error) {
	if order.Input == "" {
		files.theirs = stdio{output: stdout, errors: stderr}
		files.theirs.input, err = os.Open(os.DevNull)
		return files, err
	}
	defer closeAll(stdout, stderr)
	var size *session.Size
	if order.Input == terminalInput {
		size = &usualSize
	}
	var outputErr, errorsErr error
	files.log.output, outputErr = duplicateForPoller(stdout)
	files.log.errors, errorsErr = duplicateForPoller(stderr)
	files.ours, files.theirs, err = openStdio(size, order.User)
	return files, cmp.Or(outputErr, errorsErr, err)
}

// attach returns nil if the job has no input.
func (t taskStdio) attach(pid int) *attached {
	if t.ours.input == nil {
		return nil
	}
	return attach(pid, t.ours, t.log)
}

// launchTask has launch run the task's own command, and tells its client the outcome too.
func (s *sessions) launchTask(launch func() launchReport) (report launchReport) {
	defer func() {
		s.hasTaskStarted = !report.StartedAt.IsZero()
		close(s.taskLaunched)
	}()
	if s.own == nil {
		return launch()
	}
	if s.own.ends.isTerminal {
		announce() // The agent lets the client in once the record has the launcher.
		select {
		case <-s.ownClient:
		case <-time.After(longestSizeWait):
		}
	}
	report = launch()
	s.own.noteLaunch(report)
	return report
}
