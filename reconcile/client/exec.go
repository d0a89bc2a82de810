package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/schema"
)

// Stdio is the client's end of a command's input and output.
type Stdio struct {
	// Stdin, if nil, is empty. Stdout and Stderr, if nil, discard. A Read or Write that is under way
	// when the command ends or the context does is not waited for.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if not nil, is the size of a terminal that the command gets. All its output then goes to Stdout.
	Terminal *session.Size
	// Resizes gives the terminal's later sizes, and Signals are sent to the command's process group.
	Resizes <-chan session.Size
	Signals <-chan session.Signal
	// Contact, if not nil, is called with nil whenever the command has been reached, and with the
	// cause whenever a try has failed and another will follow.
	Contact func(error)
}

// Command is one to run in a task.
type Command struct {
	Task int
	// Arguments are the program and its arguments. $(NAME) stands for what it does in a job's command.
	Arguments []string
	// Env wins over the task's variables. Workdir, if empty, is the task's, and if relative starts from there.
	Env     schema.Environment
	Workdir string
	// Shell and GPUs are as in session.Request.
	Shell *session.Shell
	GPUs  []int
	// Image, if set, runs the command in a container of its own, which has the task's directory and these Mounts.
	Image  schema.ImageRef
	Mounts []schema.Mount
	Stdio
}

// Exec runs a command in a task's cgroup, as its user, with its environment and in its directory, and
// returns how it ended. It waits for a task that has not started.
//
// The command starts at most once. It outlives failovers and restarts of its agent: Exec then tries
// for as long as ctx lasts, and no byte is lost or repeated. If ctx ends or Stdio fails, the command
// is hung up: it gets SIGHUP, and SIGKILL after the job's grace.
func (c *Client) Exec(ctx context.Context, job JobRef, command Command) (session.Exit, error) {
	if len(command.Arguments) == 0 || command.Arguments[0] == "" {
		return session.Exit{}, api.Errorf(api.Invalid, "the command names no program")
	}
	container, err := command.container()
	if err != nil {
		return session.Exit{}, api.Errorf(api.Invalid, "%v", err)
	}
	request := session.Request{Command: command.Arguments, Env: command.Env, Workdir: command.Workdir, Container: container, Shell: command.Shell, GPUs: command.GPUs}
	return c.runSession(ctx, job, api.StreamQuery{Task: command.Task}, request, command.Stdio)
}

func (c Command) container() (*session.Container, error) {
	if c.Image == "" && len(c.Mounts) > 0 {
		return nil, errors.New("a mount needs an image")
	}
	if c.Image == "" {
		return nil, nil
	}
	container := &session.Container{Image: string(c.Image)}
	for _, mount := range c.Mounts {
		if err := mount.Check(); err != nil {
			return nil, err
		}
		container.Mounts = append(container.Mounts, session.Mount{Source: mount.Source, Target: mount.Path(), ReadOnly: mount.ReadOnly})
	}
	return container, c.Image.Check()
}

// Attach is Exec for the task's own command, in the first task of a job with a schema.Input. An
// attempt takes one client. Only a terminal's output comes this way: Logs has that of a pipe.
func (c *Client) Attach(ctx context.Context, job JobRef, task, attempt int, stdio Stdio) (session.Exit, error) {
	return c.runSession(ctx, job, api.StreamQuery{Task: task, Attempt: attempt}, session.Request{}, stdio)
}

func (c *Client) runSession(ctx context.Context, job JobRef, query api.StreamQuery, request session.Request, stdio Stdio) (session.Exit, error) {
	query.Kind = api.ExecStream
	request.ID, request.Terminal = session.ID(rand.Text()), stdio.Terminal
	if err := request.Check(); err != nil {
		return session.Exit{}, api.Errorf(api.Invalid, "%v", err)
	}
	a := &attachment{client: c, job: job, query: query, request: request, stdio: stdio, link: session.NewLink()}
	return a.run(ctx)
}
