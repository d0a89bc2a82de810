package explain

import (
	"cmp"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// remarkOnEviction says why a job that lacks room takes it from no one. It returns "" for a job that
// has neither a guarantee nor preempt_by_priority, since no one expects that to evict.
func (e *Explainer) remarkOnEviction(j *cluster.Job) string {
	if why := e.whyNoEviction(j); why != "" {
		return "; it evicts no one, since " + why
	}
	return ""
}

func (e *Explainer) whyNoEviction(j *cluster.Job) string {
	c := e.source.cluster
	var beyond string
	if borrowed, borrows := borrowing(c, j, j.Class.Total); borrows {
		beyond = borrowed.ifPlaced()
	}
	switch {
	case !policy.HasRightToEvict(j) && j.Partition.Tree.EvictsToShares:
		return "no other queue has a higher share than its own would have"
	case !policy.HasRightToEvict(j):
		return beyond
	case !c.Spec.Cluster.Preemption.Enabled:
		return "preemption is off"
	case !policy.MayWait(j):
		return "its max_wait is 0s"
	case !policy.HasEvictionsLeft(j):
		return "it has evicted others already, and nothing has changed since"
	}
	if holder := e.source.holds.KeepingGuaranteeFrom(e.now, j); holder != nil {
		return fmt.Sprintf("what is left of its queue's guarantee is held for job %s", holder.Label())
	}
	switch found := e.evictions.candidatesOf(j, e.now); {
	case found.largest != nil && (!policy.GraceAllows(c, j.Partition, found.largest) || !policy.GraceAllows(c, j.Partition, j.Class.Total)):
		return fmt.Sprintf("other evictions are under way, and max_in_grace is %s", c.Spec.Cluster.Preemption.MaxInGrace)
	case !found.youngUntil.IsZero():
		return fmt.Sprintf("min_runtime shields tasks of queue %s for another %s", found.young.Name, e.until(found.youngUntil))
	case found.shield != nil:
		return fmt.Sprintf("queue %s is not preemptible", found.shield.Name)
	case found.largest != nil && policy.IsBelowShare(j):
		return "to make room for it would leave another queue with too low a share"
	case found.largest != nil:
		return "the tasks that it may evict would not make room for it"
	case policy.IsBelowShare(j) && !policy.IsEntitled(j):
		return "each queue with a higher share is within its guarantee"
	case !policy.IsEntitled(j):
		return cmp.Or(beyond, "no task of its queue has a lower priority")
	default:
		return cmp.Or(beyond, "no queue that it may take from is above its guarantee")
	}
}

// evictionSurvey remembers who could evict whom. It looks at each running task once, and then at each
// group of them once for each queue that asks.
type evictionSurvey struct {
	groups     map[*cluster.Partition][]*taskGroup
	candidates map[claimantKey]candidates
}

func newEvictionSurvey() evictionSurvey {
	return evictionSurvey{map[*cluster.Partition][]*taskGroup{}, map[claimantKey]candidates{}}
}

// taskGroup is running tasks that the rules of eviction cannot tell apart.
type taskGroup struct {
	example *cluster.Job
	// largest is the most that one of their placements holds of each resource.
	largest vector.Vector
	// hasOld says that some are past their min_runtime. youngUntil is when the next one will be, or zero.
	hasOld     bool
	youngUntil time.Time
}

type taskGroupKey struct {
	queue    *cluster.Queue
	priority int
	// resources has a bit for each axis that the tasks use.
	resources [2]uint64
}

type claimantKey struct {
	account           *cluster.Account
	narrowest, widest policy.Right
	priority          int
	// total is set for a claimant that is below its share, whose right depends on its size.
	total string
}

// candidates sums up the tasks that a claimant has a right to.
type candidates struct {
	// largest is as in taskGroup, over those that may be evicted now. It is nil if there are none.
	largest vector.Vector
	// young is the queue of the next one to pass its min_runtime.
	young      *cluster.Queue
	youngUntil time.Time
	// shield is a queue that keeps some by not being preemptible.
	shield *cluster.Queue
}

// tellingPriority returns a job's priority if that bears on evictions, and else 0.
func tellingPriority(j *cluster.Job) int {
	if j.Queue != nil && j.Queue.PreemptByPriority {
		return j.Spec.Priority
	}
	return 0
}

func (s evictionSurvey) candidatesOf(j *cluster.Job, now time.Time) candidates {
	rights := policy.Rights(j)
	key := claimantKey{j.Account, rights[0], rights[len(rights)-1], tellingPriority(j), ""}
	var fair policy.ShareRight
	if policy.IsBelowShare(j) {
		fair, key.total = policy.ShareRightOf(j), fmt.Sprint(j.Class.Total)
	}
	found, isKnown := s.candidates[key]
	if isKnown {
		return found
	}
	for _, group := range s.groupsIn(j.Partition, now) {
		common, victim := policy.Meeting(j, group.example)
		if isBorrowed(rights, common, victim, group.largest) || fair != nil && fair.Reaches(common, victim, group.largest) {
			found.add(j, group)
		}
	}
	s.candidates[key] = found
	return found
}

func isBorrowed(rights []policy.Right, common, victim *shares.Account, need vector.Vector) bool {
	for _, right := range rights {
		if right.Reaches(common) && right.Allows(common, victim, need, true) {
			return true
		}
	}
	return false
}

func (found *candidates) add(claimant *cluster.Job, group *taskGroup) {
	if !policy.MayEvict(claimant, group.example) {
		found.shield = cmp.Or(found.shield, policy.Shield(claimant, group.example))
		return
	}
	if group.hasOld {
		found.largest = widened(found.largest, group.largest, 1)
	}
	if sooner := cluster.Sooner(found.youngUntil, group.youngUntil); !sooner.Equal(found.youngUntil) {
		found.young = group.example.Queue
		found.youngUntil = sooner
	}
}

func (s evictionSurvey) groupsIn(p *cluster.Partition, now time.Time) []*taskGroup {
	groups, isKnown := s.groups[p]
	if isKnown {
		return groups
	}
	byKey := map[taskGroupKey]*taskGroup{}
	for _, n := range p.Nodes {
		for _, a := range n.Attempts {
			if a.IsStopping {
				continue
			}
			key := taskGroupKey{a.Job.Queue, tellingPriority(a.Job), resourcesOf(a.Need)}
			if byKey[key] == nil {
				byKey[key] = &taskGroup{example: a.Job}
				groups = append(groups, byKey[key])
			}
			byKey[key].add(a, now)
		}
	}
	s.groups[p] = groups
	return groups
}

func (g *taskGroup) add(a *cluster.Attempt, now time.Time) {
	if class := a.Job.Class; class.HasRoles() {
		g.largest = widened(g.largest, class.Total, 1)
	} else {
		g.largest = widened(g.largest, a.Need, class.Tasks)
	}
	if evictable := policy.EvictableAt(a); evictable.After(now) {
		g.youngUntil = cluster.Sooner(g.youngUntil, evictable)
	} else {
		g.hasOld = true
	}
}

func resourcesOf(need vector.Vector) (set [2]uint64) {
	for axis, quantity := range need {
		if quantity > 0 {
			set[axis/64] |= 1 << (axis % 64)
		}
	}
	return set
}

// widened raises a vector, which may be nil, to at least so many times a need.
func widened(most, need vector.Vector, times int) vector.Vector {
	if most == nil {
		return need.Scaled(times)
	}
	for axis, quantity := range need {
		most[axis] = max(most[axis], quantity*schema.Quantity(times))
	}
	return most
}
