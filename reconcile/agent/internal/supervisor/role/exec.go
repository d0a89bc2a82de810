//go:build linux

package role

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// execOrder is what a command that exec starts has beside, or in place of, what its task has.
type execOrder struct {
	Env     map[string]string
	Workdir string
	// IsFromShell and GPUs stand for the Shell and the GPUs of the session.Request.
	IsFromShell bool
	GPUs        []int
	// HasOwnContainer says that the order's Container is not the task's.
	HasOwnContainer bool
}

// startExec starts a command the way the task's own was started. It gets the task's mark too.
// With no container of its own, it joins the task's, if there is one.
func (s *sessions) startExec(request session.Request, own *container.Spec) (*attached, error) {
	dir, task := s.dir, s.task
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
	order.Exec = &execOrder{Env: request.Env, Workdir: request.Workdir, GPUs: request.GPUs, HasOwnContainer: own != nil}
	if request.Shell != nil {
		order.useShell(*request.Shell)
	}
	order.Container = cmp.Or(own, task.Container)
	command := attach(pid, ours, stdio{})
	go func() {
		if own == nil && task.Container != nil && !s.awaitTaskStart() {
			closeAll(ordersOut, reportsIn)
			command.noteLaunch(launchReport{Code: CodeCannotRun, Failure: "the task's container has not started"})
			return
		}
		command.noteLaunch(order.send(pid, ordersOut, reportsIn))
	}()
	return command, nil
}

// useShell puts a caller's surroundings in the place of the job's.
func (o *launchOrder) useShell(shell session.Shell) {
	o.Env.Inherited, o.Env.File, o.Env.Job = shell.Env, "", o.Exec.Env
	o.Env.Defaults = maps.Clone(o.Env.Defaults)
	maps.DeleteFunc(o.Env.Defaults, func(name, _ string) bool { return !strings.HasPrefix(name, "CLUSTERCTL_") })
	if has(o.Env.Defaults, "CLUSTERCTL_TOKEN_FILE") { // Ranks log their variables where others can read them.
		delete(o.Env.Defaults, "CLUSTERCTL_TOKEN")
	}
	o.Exec.Env, o.Exec.IsFromShell = nil, true
	o.Umask = cmp.Or(shell.Umask, o.Umask)
}

func (l *launching) isFromShell() bool { return l.Exec != nil && l.Exec.IsFromShell }

// narrowGPUs tells the command of only some of the task's GPUs, or exits.
func (l *launching) narrowGPUs(environment map[string]string) {
	for _, name := range []string{visibleDevices, "CLUSTERCTL_GPU_IDS"} {
		all := strings.FieldsFunc(environment[name], func(r rune) bool { return r == ',' })
		var chosen []string
		for _, position := range l.Exec.GPUs {
			if position < 0 || position >= len(all) {
				l.fail(CodeCannotRun, "the command asks for GPU %d of its task, which has %d", position, len(all))
			}
			chosen = append(chosen, all[position])
		}
		if has(environment, name) {
			environment[name] = strings.Join(chosen, ",")
		}
	}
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
	if l.Exec.GPUs != nil {
		l.narrowGPUs(environment)
	}
	// The caller's may be on another machine.
	if temporary := environment["TMPDIR"]; l.Exec.IsFromShell && temporary != "" && os.MkdirAll(temporary, 0o700) != nil {
		environment["TMPDIR"] = "/tmp"
	}
	maps.Copy(environment, l.Exec.Env)
}

// awaitTaskStart reports whether the task's own command has started. Until then, its container may be half built.
func (s *sessions) awaitTaskStart() bool {
	<-s.taskLaunched
	return s.hasTaskStarted
}

// askForContainer has the agent ready the container that a new session asks for.
func askForContainer(agent *os.File) (spec *container.Spec, _ error) {
	if err := session.WriteFrames(agent, session.Frame{Kind: KindContainer}); err != nil {
		return nil, err
	}
	frame, err := session.ReadFrame(agent)
	if err != nil {
		return nil, err
	}
	spec = new(container.Spec)
	return spec, json.Unmarshal(frame.Payload, spec)
}
