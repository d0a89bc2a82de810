//go:build linux

package role

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
)

// prepareContainer is prepare, after which it enters the container and becomes the user for good.
func (l *launching) prepareContainer() (environment map[string]string) {
	spec := l.Container
	if !l.isFromShell() || l.Env.Inherited == nil {
		l.Env.Inherited = map[string]string{}
	}
	maps.Copy(l.Env.Inherited, spec.Env)
	l.Env.Inherited["HOME"] = spec.Home(l.User, l.Workdir)
	err := l.User.Act(func() error {
		environment = l.prepare()
		return nil
	})
	if err == nil {
		err = l.enterContainer()
	}
	if err != nil {
		l.report(launchReport{Code: CodeCannotRun, Failure: err.Error(), IsNodeFault: errors.Is(err, container.ErrNode)})
		os.Exit(CodeCannotRun)
	}
	l.User.Groups = slices.Concat(l.User.Groups, spec.Groups)
	l.becomeUser()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		l.fail(CodeCannotRun, "cannot give up new privileges: %v", err)
	}
	l.Workdir = cmp.Or(spec.StartIn, l.Workdir)
	if err := os.Chdir(l.Workdir); err != nil {
		l.fail(CodeCannotRun, "cannot enter %.200q in its container as %s: %v", l.Workdir, l.User.Name, withoutPath(err))
	}
	environment["PWD"] = l.Workdir
	return environment
}

func (l *launching) enterContainer() error {
	if l.Exec == nil || l.Exec.HasOwnContainer {
		return l.Container.Enter(l.User, l.Workdir)
	}
	return container.Join(l.Process.PID, func() bool {
		found, err := Identify(l.Process.PID)
		return err == nil && found == l.Process
	})
}
