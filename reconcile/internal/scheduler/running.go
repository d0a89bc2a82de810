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
