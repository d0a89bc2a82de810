package leader

import (
	"cmp"
	"context"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/receipts"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/relay"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// Submit accepts all of a request's jobs, or none. They are the caller's unless they name another.
func (l *Leader) Submit(ctx context.Context, caller auth.Caller, request api.SubmitRequest) ([]api.Job, error) {
	submitted, err := admission.NewRequest(caller, request.Jobs, request.Inherited)
	if err != nil {
		return nil, err
	}
	receipt, err := receipts.Blank(caller, request.Key, submitted.Digest)
	if err != nil {
		return nil, err
	}
	// This spares the loop the work. A refusal waits for it, since the request may be a repeat of one that was accepted.
	_, _ = submitted.Admit(l.state.durableSpec.Load())
	write := func(s *state) error {
		return s.receipts.Once(receipt, func() error {
			s.collect() // The new jobs may name one that has ended in this round.
			receipt.FirstJob = s.jobs.NextID()
			return s.noteSubmits(caller, func() error { return s.jobs.Submit(submitted) })
		})
	}
	return act(ctx, l, caller, write, func(s *state) ([]api.Job, error) {
		found := make([]*schema.Job, len(request.Jobs))
		var failure error
		for index := range found {
			job, err := s.repeatedJob(receipt.FirstJob + schema.JobID(index))
			found[index], failure = job, cmp.Or(failure, err)
		}
		if failure != nil {
			return nil, failure
		}
		return view.All(found, func(job *schema.Job) api.Job { return s.reader.Job(caller, job) }), nil
	})
}

// noteSubmits runs a submit, and records each of its jobs that runs as another user.
func (s *state) noteSubmits(caller auth.Caller, submit func() error) error {
	first := s.jobs.NextID()
	err := submit()
	for id := first; id < s.jobs.NextID(); id++ {
		if job := s.jobs.Get(id); job != nil && !caller.Owns(job) {
			s.trail.ActOnJob(caller, api.EventSubmit, job, "")
		}
	}
	return err
}

// repeatedJob returns a job that a request has made or changed, in this round or in an earlier try.
func (s *state) repeatedJob(id schema.JobID) (*schema.Job, error) {
	job, err := s.jobs.Lookup(id)
	if job == nil && err == nil {
		err = api.Errorf(api.NotFound, "the request was carried out before, and its job %s has finished and expired", id)
	}
	return job, err
}

// Cancel ends the job with that id or name.
func (l *Leader) Cancel(ctx context.Context, caller auth.Caller, reference string) (api.Job, error) {
	var id schema.JobID
	write := func(s *state) error {
		s.collect()
		job, err := s.jobs.Find(caller, reference)
		if err != nil {
			return err
		}
		id = job.ID
		message, err := caller.Cancellation(s.live.Spec, job)
		if err == nil && !job.Finished() {
			s.cancel(caller, job, message)
		}
		return err
	}
	return act(ctx, l, caller, write, func(s *state) (api.Job, error) {
		job, err := s.repeatedJob(id)
		if err != nil {
			return api.Job{}, err
		}
		return s.reader.Job(caller, job), nil
	})
}

// cancel takes a live job. Only the first cancel of one that is stopping does anything.
func (s *state) cancel(caller auth.Caller, job *schema.Job, message string) {
	if job.Verdict == "" {
		s.trail.ActOnJob(caller, api.EventCancel, job, "")
	}
	s.scheduler.Cancel(s.round.Now, job.ID, message)
}

// Job returns the job with that id or name. If its revision is the watch's After, it first waits for another.
func (l *Leader) Job(ctx context.Context, caller auth.Caller, reference string, watch api.JobWatch) (api.Job, error) {
	var news <-chan struct{}
	mayWait := true
	read := func(s *state) (api.Job, error) {
		job, err := s.jobs.Find(caller, reference)
		if err != nil {
			return api.Job{}, err
		}
		if mayWait && s.reader.Revision(job.ID) == watch.After {
			news, reference = s.jobs.Changes(job.ID).Next(), job.ID.String()
			return api.Job{}, nil
		}
		return s.reader.WatchedJob(caller, job, watch), nil
	}
	job, err := visit(ctx, l, nil, read)
	if news == nil {
		return job, err
	}
	l.await(ctx, news, api.LongPoll)
	mayWait = false
	return visit(ctx, l, nil, read)
}

// logSource says where an attempt's output is.
type logSource struct {
	attempt          schema.AttemptID
	node             schema.NodeName
	simulated, ended bool
	// news is closed when the attempt's job changes.
	news <-chan struct{}
}

// Logs fetches a page of an attempt's output from its node, through logs.
func (l *Leader) Logs(ctx context.Context, caller auth.Caller, logs *relay.Relay, reference string, query api.LogQuery) (api.LogPage, error) {
	locate := func(s *state) (logSource, error) { return s.locateLogs(caller, reference, query) }
	source, err := visit(ctx, l, nil, locate)
	if err == nil && source.simulated && query.Wait && !source.ended {
		l.await(ctx, source.news, api.LongPoll)
		reference, query.Attempt = source.attempt.Job.String(), source.attempt.Number
		source, err = visit(ctx, l, nil, locate)
	}
	if err != nil {
		return api.LogPage{}, err
	}
	if source.simulated {
		return api.LogPage{Attempt: source.attempt.Number, Chunks: []api.LogChunk{}, Done: source.ended}, nil
	}
	request := protocol.LogRequest{Attempt: source.attempt, Offset: query.Offset, Tail: query.Tail, Timestamps: query.Timestamps, Ended: source.ended}
	if query.Wait {
		request.Wait = schema.Duration(relay.MaxWait)
	}
	answer, err := logs.Ask(ctx, source.node, request)
	if err != nil {
		return api.LogPage{}, err
	}
	if answer.Error != "" {
		return api.LogPage{}, api.Errorf(api.NotFound, "node %s: %.1000s", source.node, answer.Error)
	}
	answer.Page.Attempt, answer.Page.Chunks = source.attempt.Number, append([]api.LogChunk{}, answer.Page.Chunks...)
	return answer.Page, nil
}

func (s *state) locateLogs(caller auth.Caller, reference string, query api.LogQuery) (logSource, error) {
	job, err := s.jobs.Find(caller, reference)
	if err == nil {
		err = caller.CheckMayLookInto(job)
	}
	if err != nil {
		return logSource{}, err
	}
	position, err := jobs.TaskPosition(job, query.Task)
	if err != nil {
		return logSource{}, err
	}
	attempt, err := findAttempt(job, position, query)
	if err != nil {
		return logSource{}, err
	}
	node := s.nodes.Get(attempt.Node)
	switch {
	case node != nil && node.Simulated:
	case node == nil:
		return logSource{}, api.Errorf(api.Conflict, "the output is on node %s, which was removed", attempt.Node)
	case node.Lost:
		return logSource{}, api.Errorf(api.Conflict, "the output is on node %s, which is lost", attempt.Node)
	case !s.Scheduling:
		return logSource{}, api.Errorf(api.Conflict, "the output is on node %s, and no server is running to fetch it", attempt.Node)
	case (query.Tail != nil || query.Timestamps) && !node.Has(schema.FeatureLogOptions):
		return logSource{}, api.Errorf(api.Invalid, "the agent of node %s is too old for --tail and --timestamps: leave them out, or upgrade it", attempt.Node)
	case node.HasAgentStopped():
		return logSource{}, relay.NodeAway(attempt.Node, "has stopped")
	}
	return logSource{
		attempt: schema.AttemptID{Job: job.ID, Task: position, Number: attempt.Number},
		node:    attempt.Node, simulated: node.Simulated, ended: attempt.Exit != nil, news: s.jobs.Changes(job.ID).Next(),
	}, nil
}

func findAttempt(job *schema.Job, position int, query api.LogQuery) (*schema.Attempt, error) {
	if position >= len(job.Tasks) || job.Tasks[position].Attempt.Number == 0 {
		return nil, api.Errorf(api.Conflict, "task %d of job %s has never been placed, so it has no output", query.Task, job.Label())
	}
	task := &job.Tasks[position]
	if attempt := jobs.AttemptNumbered(task, cmp.Or(query.Attempt, task.Attempt.Number)); attempt != nil {
		return attempt, nil
	}
	return nil, api.Errorf(api.NotFound, "task %d of job %s has no attempt %d on record: its newest is %d", query.Task, job.Label(), query.Attempt, task.Attempt.Number)
}
