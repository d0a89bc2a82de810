package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// victimIndex is all that some terms let go in one partition, in order, so that a plan that must
// free a limit need not look at every node.
type victimIndex struct {
	freshness
	groups map[groupKey]*victimGroup
}

type victimsKey struct {
	partition *cluster.Partition
	terms     TermsKey
}

// groupKey is equal for tasks that help against the same limits.
type groupKey struct {
	victimKind
	user schema.UserName
}

type victimGroup struct {
	// example has the least need of any in the group.
	example Victim
	tasks   heap.Heap[*rankedTask]
}

// rankedTask is out of date once its node has changed.
type rankedTask struct {
	heap.Slot
	Victim
	revision cluster.Revision
}

// Before implements heap.Item.
func (t *rankedTask) Before(other *rankedTask) bool {
	if order := compareVictims(&t.Victim, &other.Victim); order != 0 {
		return order < 0
	}
	return t.Attempts[0].Index < other.Attempts[0].Index
}

// victimsIn returns the index of a partition, up to date.
func (p *Planner) victimsIn(partition *cluster.Partition, clock *policy.Clock, terms Terms) *victimIndex {
	key := victimsKey{partition, terms.Key()}
	index := p.cache.victims[key]
	if index == nil || index.hasExpired(clock.Now) {
		index = &victimIndex{groups: map[groupKey]*victimGroup{}}
		p.cache.victims[key] = index
		p.cache.items++
	}
	for n := range index.unseenNodes(p.cluster, partition) {
		for _, a := range n.Attempts {
			if a.IsStopping || n.Partition != partition {
				continue
			}
			if rank, mayGo := terms.Rank(a); mayGo {
				index.add(a, rank)
				p.cache.items++
			}
		}
	}
	index.markSeen(p.cluster, clock, terms)
	return index
}

func (x *victimIndex) add(a *cluster.Attempt, rank Rank) {
	alone := Victim{Job: a.Job, Attempts: []*cluster.Attempt{a}, Need: a.Need, Rank: rank, task: keyOf(a).task}
	key := groupKey{victimKind{a.Settings.Queue, anyAmount.key(a.Need)}, a.Job.Spec.User}
	if x.groups[key] == nil {
		x.groups[key] = &victimGroup{example: alone}
		x.groups[key].example.Need = anyAmount.rounded(a.Need)
	}
	x.groups[key].tasks.Put(&rankedTask{Victim: alone, revision: a.Node.Revision})
}

// meetLimits removes tasks anywhere in the partition, until the plan is within its limits.
func (d *proposal) meetLimits() bool {
	passed := map[*victimGroup][]*rankedTask{}
	defer func() {
		for group, tasks := range passed {
			for _, task := range tasks {
				group.tasks.Put(task)
			}
		}
	}()
	for helps := d.terms.Excess(d.chosen); helps != nil; helps = d.terms.Excess(d.chosen) {
		var firsts []*Victim
		for _, group := range d.allVictims().groups {
			if !helps(&group.example) || !d.allows(&group.example) {
				continue
			}
			if first := d.firstOf(group, passed); first != nil {
				firsts = append(firsts, first)
			}
		}
		if len(firsts) == 0 {
			return false
		}
		d.choose(slices.MinFunc(firsts, compareVictims))
	}
	return true
}

// firstOf returns the first of a group that may go next, or nil. It moves those before that to passed.
func (d *proposal) firstOf(group *victimGroup, passed map[*victimGroup][]*rankedTask) *Victim {
	for group.tasks.Len() > 0 {
		task := group.tasks.Top()
		if a := task.Attempts[0]; task.revision == a.Node.Revision {
			if v := d.victimOf(a, task.Rank); !v.Job.Is(d.job) && !v.IsGone && d.allows(v) {
				return v
			}
			passed[group] = append(passed[group], task)
		}
		group.tasks.Remove(task)
	}
	return nil
}
