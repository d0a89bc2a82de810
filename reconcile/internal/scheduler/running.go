package scheduler

import (
	"iter"

	"github.com/clusterctl/clusterctl/schema"
)

// Running yields each attempt that holds room, with its job, in no order and on the same terms as Job.
func (s *Scheduler) Running() iter.Seq2[*schema.Job, *schema.Attempt] {
	return func(yield func(*schema.Job, *schema.Attempt) bool) {
		for _, n := range s.nodes {
			for _, a := range n.attempts {
				if !yield(a.job.Job, &a.task().Attempt) {
					return
				}
			}
		}
	}
}

// PoolOf returns the pool that a node is in, if any.
func (s *Scheduler) PoolOf(name schema.NodeName) schema.PoolName {
	if n := s.nodes[name]; n != nil {
		return n.Pool
	}
	return ""
}

// IsEvicted reports whether an eviction ends or has ended an attempt. It has not if the attempt
// ended by itself before the request to stop reached it.
func IsEvicted(attempt *schema.Attempt) bool {
	stop, exit := attempt.Stop, attempt.Exit
	return stop != nil && stop.Cause == schema.StopEvicted && (exit == nil || exit.Kind != schema.ExitOwn)
}
