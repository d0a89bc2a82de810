//go:build linux

package role

import (
	"cmp"
	"maps"
	"os"
	"path"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// execOrder is what a command that exec starts has beside, or in place of, what its task has.
type execOrder struct {
	Env     map[string]string
	Workdir string
}

// startExec starts a command the way the task's own was started. It gets the task's mark too.
func startExec(dir string, task launchOrder, request session.Request) (*attached, error) {
	ours, theirs, err := openStdio(request.Terminal, task.User)
	if err != nil {
		return nil, err
	}
	defer theirs.close()
	ordersIn, ordersOut, ordersErr := os.Pipe()
	reportsIn, reportsOut, reportsErr := os.Pipe()
	defer closeAll(ordersIn, reportsOut)
	var pid int
	if err = cmp.Or(ordersErr, reportsErr); err == nil {
		pid, err = startLauncher(dir, theirs, ordersIn, reportsOut)
	}
	if err != nil {
		ours.close()
		closeAll(ordersOut, reportsIn)
		return nil, err
	}
	order := task
	order.Command, order.Program, order.Script = request.Command, request.Command[0], nil
	order.Exec = &execOrder{Env: request.Env, Workdir: request.Workdir}
	command := attach(pid, ours, stdio{})
	go func() { command.noteLaunch(order.send(pid, ordersOut, reportsIn)) }()
	return command, nil
}

// applyExec goes on from the task's own directory and environment.
func (l *launching) applyExec(environment map[string]string) {
	if workdir := l.Exec.Workdir; workdir != "" {
		if err := os.Chdir(workdir); err != nil {
			l.fail(CodeCannotRun, "cannot enter the workdir %.200q as %s: %v", workdir, l.User.Name, withoutPath(err))
		}
		if !path.IsAbs(workdir) {
			workdir = path.Join(l.Workdir, workdir)
		}
		environment["PWD"] = workdir
	}
	maps.Copy(environment, l.Exec.Env)
}
