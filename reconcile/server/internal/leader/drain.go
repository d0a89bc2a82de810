package leader

import (
	"context"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/whatif"
	"github.com/clusterctl/clusterctl/schema"
)

const maxReasonBytes = 1024

// Drain keeps new tasks off nodes.
func (l *Leader) Drain(ctx context.Context, caller auth.Caller, request api.DrainRequest) (api.DrainResult, error) {
	var names []schema.NodeName
	var evicted []schema.JobID
	write := func(s *state) (err error) {
		if names, err = s.checkDrain(request); err == nil {
			changed := slices.DeleteFunc(slices.Clone(names), func(name schema.NodeName) bool { return !s.drainChanges(name, request) })
			s.trail.ActOnNodes(caller, api.EventDrain, changed, describeDrain(request))
			evicted = s.evictedBy(func() { s.nodes.Drain(names, request.Reason, request.Evict, caller.Name) })
		}
		return err
	}
	return act(ctx, l, caller, write, func(s *state) (api.DrainResult, error) {
		return api.DrainResult{Nodes: s.reader.NodesNamed(names), Evicted: evicted}, nil
	})
}

// drainChanges reports whether a drain would do anything to a node. One that is sent again does not.
func (s *state) drainChanges(name schema.NodeName, request api.DrainRequest) bool {
	if drain := s.nodes.Get(name).Drain; drain.Renewed("", s.round.Now, request.Reason) != drain {
		return true
	}
	return request.Evict && slices.ContainsFunc(s.scheduler.AttemptsOn(name), func(id schema.AttemptID) bool {
		return s.scheduler.Job(id.Job).Tasks[id.Task].Attempt.Stop == nil
	})
}

// resumeChanges reports whether a node has a drain to end, or failures to forget.
func (s *state) resumeChanges(name schema.NodeName) bool {
	status, _ := s.scheduler.Node(name)
	return s.nodes.Get(name).Drain != nil || len(status.Node.Failures) > 0
}

func describeDrain(request api.DrainRequest) string {
	if request.Evict {
		return strings.TrimSuffix("with --evict: "+request.Reason, ": ")
	}
	return request.Reason
}

// DryRunDrain says whom Drain would evict, or refuses as it would. It changes nothing.
func (l *Leader) DryRunDrain(ctx context.Context, caller auth.Caller, request api.DrainRequest) (preview api.DrainPreview, err error) {
	var names []schema.NodeName
	read := ifValid(caller, func(s *state) (err error) {
		names, err = s.checkDrain(request)
		preview.Nodes = s.reader.NodesNamed(names)
		return err
	})
	err = l.inSandbox(ctx, read, func(sandbox *whatif.Sandbox) error {
		preview.Victims = sandbox.Drain(names, request.Reason, request.Evict, caller.Name)
		return nil
	})
	return preview, err
}

// checkDrain returns the nodes that a request would drain.
func (s *state) checkDrain(request api.DrainRequest) ([]schema.NodeName, error) {
	if len(request.Reason) > maxReasonBytes {
		return nil, api.Errorf(api.TooLarge, "a drain's reason is at most %d bytes long, and this one has %d", maxReasonBytes, len(request.Reason))
	}
	return s.nodes.Choose(request.Nodes, request.Hosts)
}

// Resume ends operators' drains.
func (l *Leader) Resume(ctx context.Context, caller auth.Caller, request api.ResumeRequest) ([]api.ResumedNode, error) {
	var names []schema.NodeName
	var evicted []schema.JobID
	write := func(s *state) (err error) {
		if names, err = s.nodes.Choose(request.Nodes, request.Hosts); err == nil {
			changed := slices.DeleteFunc(slices.Clone(names), func(name schema.NodeName) bool { return !s.resumeChanges(name) })
			s.trail.ActOnNodes(caller, api.EventResume, changed, "")
			evicted = s.evictedBy(func() { s.nodes.Resume(names, caller.Name) })
		}
		return err
	}
	return act(ctx, l, caller, write, func(s *state) (resumed []api.ResumedNode, _ error) {
		for _, node := range s.reader.NodesNamed(names) {
			resumed = append(resumed, api.ResumedNode{Node: node, Evicted: evicted})
			evicted = nil
		}
		return resumed, nil
	})
}

// evictedBy makes a change, and returns the jobs that are evicted for it at once. It schedules
// beforehand too, so that the round's other requests are not taken for the cause.
func (s *state) evictedBy(change func()) []schema.JobID {
	s.schedule()
	s.collect()
	s.evicted = nil
	change()
	s.schedule()
	s.collect()
	evicted := append([]schema.JobID{}, s.evicted...)
	slices.Sort(evicted)
	return slices.Compact(evicted)
}

// noteEviction keeps the job of an event that begins an eviction.
func (s *state) noteEviction(event scheduler.Event, job *schema.Job) {
	if event.Kind == scheduler.StopAsked && scheduler.IsEvicted(&job.Tasks[event.Attempt.Task].Attempt) {
		s.evicted = append(s.evicted, job.ID)
	}
}
