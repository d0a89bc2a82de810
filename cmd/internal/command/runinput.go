package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/clusterctl/clusterctl/cmd/internal/attach"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/follow"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// askForInput makes the job one that takes what -i and -t give.
func (j *jobFlags) askForInput(mode attach.Mode) {
	switch {
	case mode.Terminal:
		j.spec.Input = schema.TerminalInput
	case mode.Input:
		j.spec.Input = schema.PipeInput
	default:
		return
	}
	if !j.flags.Changed("on-evict") {
		j.spec.OnEvict = schema.FailOnEvict
	}
	addTerminalType(mode, j.surroundings.env)
}

// attachedRun follows a job whose first task has this process's input or terminal.
type attachedRun struct {
	attach.Mode
	cluster  connect.Cluster
	follower *follow.Follower
	streams  *console.Console
	// hasOutput says that the output comes by the input's way, where none is lost. That of several tasks comes from their logs.
	hasOutput bool
	// placed holds the first task's newest attempt, until that is taken up.
	placed chan api.Task
}

// followRun returns a job once it has finished, and its output has been copied.
func followRun(ctx context.Context, cluster connect.Cluster, follower *follow.Follower, streams *console.Console, mode attach.Mode, job api.Job) (api.Job, error) {
	if !mode.Input && !mode.Terminal {
		return follower.Stream(ctx, job, tellSetbacks(streams))
	}
	r := &attachedRun{Mode: mode, cluster: cluster, follower: follower, streams: streams, placed: make(chan api.Task, 1)}
	r.hasOutput = mode.Terminal || job.Replicas == 1
	attaching, detach := context.WithCancel(ctx)
	defer detach()
	outcome := make(chan error, 1)
	go func() {
		defer console.ExitOnPanic()
		outcome <- r.attachOrCancel(ctx, attaching, job.ID)
	}()
	watch := follower.Stream
	if r.hasOutput {
		watch = follow.New(cluster.Client, mode.Notes(streams)).Wait
	}
	last, err := watch(ctx, job, r.watcher(job.FirstTask()))
	close(r.placed)
	if err != nil || !r.hasOutput {
		detach()
	}
	return last, cmp.Or(<-outcome, err)
}

func (r *attachedRun) watcher(firstTask int) func(api.Job) {
	tell, attempt := tellSetbacks(r.Notes(r.streams)), 0
	return func(job api.Job) {
		tell(job)
		if len(job.Tasks) == 0 || job.Tasks[0].Index != firstTask || job.Tasks[0].Attempt <= attempt {
			return
		}
		attempt = job.Tasks[0].Attempt
		select {
		case <-r.placed:
		default:
		}
		r.placed <- job.Tasks[0]
	}
}

// attachOrCancel leaves no job behind that waits for an input which will never come.
func (r *attachedRun) attachOrCancel(ctx, attaching context.Context, id schema.JobID) error {
	err := r.attach(attaching, id)
	if err == nil || attaching.Err() != nil {
		return nil
	}
	return errors.Join(fmt.Errorf("cancelling job %s: %w", id, err), r.follower.Cancel(ctx, id))
}

// attach goes from attempt to attempt only until one has started.
func (r *attachedRun) attach(ctx context.Context, id schema.JobID) error {
	var wasReached bool
	for task := range r.placed {
		if wasReached {
			return errors.New("it was to run again, and its input cannot be repeated")
		}
		var err error
		_, wasReached, err = r.Run(ctx, r.streams, func(ctx context.Context, stdio client.Stdio) (session.Exit, error) {
			if !r.hasOutput {
				stdio.Stdout, stdio.Stderr = io.Discard, io.Discard
			}
			return r.cluster.Attach(ctx, client.ByID(id), task.Index, task.Attempt, stdio)
		})
		switch refusal, _ := errors.AsType[*api.Error](err); {
		case err == nil, ctx.Err() != nil, refusal != nil && refusal.Code == api.Ended: // The job will say how it ended.
		case wasReached && !r.hasOutput: // The task may have all of its input. If not, its node hangs it up.
			r.streams.Warnf("job %s gets no more input: %v", id, err)
		default:
			return err
		}
	}
	return nil
}
