package scheduler

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// spot is room for one task.
type spot struct {
	node  *node
	grant *machine.Grant
}

// occupant is a job's task in a spot: one that runs, one that has claimed the spot, or one
// that a search is trying there.
type occupant struct {
	spot
	job  *job
	need vector.Vector
}

func (j *job) at(where spot) *occupant { return &occupant{where, j, j.shape.request.Need} }

// count adds an occupant to every sum. The caller then measures the node.
func (s *Scheduler) count(o *occupant, times vector.Times) {
	s.occupy(o, times)
	n, j := o.node, o.job
	if !n.isPresent() && !n.Node.Lost {
		// Only the room in use on such a node counts as capacity.
		n.partition.capacity.Add(o.need, times[vector.Now])
	}
	if b := o.branch(); b != nil {
		b.account.Charge(o.need, times)
		b.users.charge(j.Spec.User, o.need, times)
		b.isShuffled = true
	}
	j.queue.chargeUser(j.Spec.User, o.need, times)
}

// occupy adds an occupant to its node and to its neighbours' counts.
func (s *Scheduler) occupy(o *occupant, times vector.Times) {
	for moment, count := range times {
		if count > 0 {
			o.node.loads[moment].Add(o.grant)
		} else if count < 0 {
			o.node.loads[moment].Remove(o.grant)
		}
	}
	if o.job.party != nil {
		s.census.Count(o.job.party, o.node.Attributes, times)
	}
}

// branch returns the occupant's queue in the partition that its node is in now.
func (o *occupant) branch() *branch { return o.job.branchIn(o.node.partition) }

// branchIn returns nil if a change of the configuration has left the job's queue out of a partition.
func (j *job) branchIn(p *partition) *branch {
	if p != j.partition {
		return p.branches[p.tree.Account(j.Spec.Queue)]
	}
	return j.branch
}
