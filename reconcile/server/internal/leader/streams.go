package leader

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/relay"
	"github.com/clusterctl/clusterctl/schema"
)

// Stopped is closed once the leader no longer hears of revoked tokens, or of anything else.
func (l *Leader) Stopped() <-chan struct{} { return l.stopped }

// LocateStream says where a stream is to lead, if the caller may open it. That, and the event, is the loop's whole part in a stream.
func (l *Leader) LocateStream(ctx context.Context, caller auth.Caller, reference string, query api.StreamQuery) (found relay.Destination, _ error) {
	locate := func(s *state) (relay.Destination, error) { return s.locateStream(caller, reference, query) }
	if l.full != nil || query.Kind == api.PortCheck {
		return visit(ctx, l, nil, locate)
	}
	write := func(s *state) (err error) {
		s.collect() // The job may have ended in this round.
		if found, err = locate(s); err != nil || found.Request.Ended {
			return err
		}
		message := fmt.Sprintf("task %d, %s", query.Task, query.Kind)
		if query.Kind == api.PortStream {
			message += fmt.Sprint(" ", found.Request.Port)
		}
		s.trail.Entered(caller, s.jobs.Get(found.Request.Attempt.Job), found.Node, message)
		return nil
	}
	return act(ctx, l, caller, write, func(*state) (relay.Destination, error) { return found, nil })
}

func (s *state) locateStream(caller auth.Caller, reference string, query api.StreamQuery) (none relay.Destination, _ error) {
	job, err := s.jobs.Find(caller, reference)
	if err != nil {
		return none, err
	}
	if err := caller.CheckMayEnter(job); err != nil {
		return none, err
	}
	if err := checkPortName(job, query.PortName); err != nil {
		return none, err
	}
	position, err := jobs.TaskPosition(job, query.Task)
	if err != nil {
		return none, err
	}
	attempt, err := attemptToEnter(job, position, query)
	if err != nil {
		return none, err
	}
	port := cmp.Or(query.Port, attempt.Ports[query.PortName])
	if port == 0 && query.PortName != "" {
		return none, api.Errorf(api.NotFound, "task %d of job %s has no port named %s: name another task", query.Task, job.Label(), query.PortName)
	}
	if err := s.checkTakesStreams(attempt); err != nil {
		return none, err
	}
	return relay.Destination{Node: attempt.Node, Request: protocol.StreamRequest{
		Kind: query.Kind, Port: port, Attempt: schema.AttemptID{Job: job.ID, Task: position, Number: attempt.Number},
		PlacedAt: attempt.PlacedAt, User: job.Spec.User, Ended: attempt.Exit != nil, MayEnterServerAccount: caller.MayEnterServerAccount(),
	}}, nil
}

// checkPortName spares a caller who has mistyped a name the wait for the job's start.
func checkPortName(job *schema.Job, name schema.PortName) error {
	names := slices.Collect(maps.Keys(job.Spec.Ports))
	for _, role := range job.Spec.Roles {
		names = slices.AppendSeq(names, maps.Keys(role.Ports))
	}
	slices.Sort(names)
	switch {
	case name == "", slices.Contains(names, name):
		return nil
	case len(names) == 0:
		return api.Errorf(api.NotFound, "job %s has no port named %.80q, nor any other: give the port's number", job.Label(), name)
	default:
		return api.Errorf(api.NotFound, "job %s has no port named %.80q: it has %q", job.Label(), name, slices.Compact(names))
	}
}

// attemptToEnter returns an attempt that has ended only if the query names it.
func attemptToEnter(job *schema.Job, position int, query api.StreamQuery) (*schema.Attempt, error) {
	task := &schema.Task{State: schema.TaskPending}
	if position < len(job.Tasks) {
		task = &job.Tasks[position]
	}
	switch {
	case query.Attempt == 0 && task.State.HoldsRoom():
		return &task.Attempt, nil
	case query.Attempt > 0 && query.Attempt <= task.Attempt.Number:
		if attempt := jobs.AttemptNumbered(task, query.Attempt); attempt != nil {
			return attempt, nil
		}
		return nil, api.Errorf(api.Ended, "attempt %d of task %d of job %s has ended", query.Attempt, query.Task, job.Label())
	case job.Finished():
		return nil, api.Errorf(api.Ended, "job %s has ended", job.Label())
	case task.State != schema.TaskPending && !task.State.HoldsRoom(), job.CancelledTasks.Has(position):
		return nil, api.Errorf(api.Ended, "task %d of job %s has ended", query.Task, job.Label())
	default:
		return nil, api.Errorf(api.NotReady, "task %d of job %s has not started", query.Task, job.Label())
	}
}

func (s *state) checkTakesStreams(attempt *schema.Attempt) error {
	switch node := s.nodes.Get(attempt.Node); {
	case node == nil:
		return api.Errorf(api.Ended, "the task was on node %s, which was removed", attempt.Node)
	case node.Simulated:
		return api.Errorf(api.Conflict, "the task is on node %s, which is simulated and runs nothing", attempt.Node)
	case node.Lost && attempt.Exit != nil:
		return api.Errorf(api.Ended, "the task was on node %s, which is lost", attempt.Node)
	case !s.Scheduling:
		return api.Errorf(api.Conflict, "the task is on node %s, and no server is running to reach it", attempt.Node)
	case !node.Has(schema.FeatureStreams):
		return api.Errorf(api.Conflict, "the task is on node %s, whose agent is too old for streams: upgrade it", attempt.Node)
	}
	return nil
}
