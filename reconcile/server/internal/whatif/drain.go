package whatif

import (
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// Drain returns the jobs that a drain would evict, and then those that these would evict to start again.
// It uses up the sandbox.
func (s *Sandbox) Drain(names []schema.NodeName, reason string, evict bool, user schema.UserName) []api.Victim {
	for _, name := range names {
		node := s.nodes[name]
		node.Drain = node.Drain.Renewed(user, s.now, reason)
		s.scheduler.SetNode(s.now, node)
		if evict {
			s.scheduler.EvictNode(s.now, name, node.WhyEmptied(user))
		}
	}
	victims := []api.Victim{}
	for {
		next := s.schedule().Victims
		if len(next) == 0 {
			break
		}
		victims = append(victims, next...)
		s.end(next)
	}
	explainer := s.scheduler.Explainer(s.now)
	for index := range victims {
		if reason, waits := explainer.Reason(victims[index].ID); waits {
			victims[index].Message += fmt.Sprintf("; it then waits (%s)", reason.Code)
		}
	}
	return victims
}

// end lets the evicted tasks of some jobs exit.
func (s *Sandbox) end(victims []api.Victim) {
	var evicted []schema.AttemptID
	for _, victim := range victims {
		if job := s.scheduler.Job(victim.ID); job != nil {
			for position := range job.Tasks {
				if task := &job.Tasks[position]; task.State.HoldsRoom() && scheduler.IsEvicted(&task.Attempt) {
					evicted = append(evicted, schema.AttemptID{Job: job.ID, Task: position, Number: task.Attempt.Number})
				}
			}
		}
	}
	for _, id := range evicted {
		s.scheduler.Ended(s.now, id, schema.Exit{Kind: schema.ExitStopped, At: s.now})
	}
}
