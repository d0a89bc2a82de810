// Package preempt evicts running tasks for a job that has a right to their room: by its queue's
// guarantee, by fair share, or by priority within a queue. The job then has a claim, which keeps the room for it
// while its victims stop.
package preempt

import (
	"fmt"
	"iter"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/reserve"
	"github.com/clusterctl/clusterctl/schema"
)

// Preemptor makes and follows the claims of one cluster.
type Preemptor struct {
	Cluster *cluster.Cluster
	Finder  *place.Finder
	Planner *makeroom.Planner
	Holds   *reserve.Holds
	// watchlists is a cache.
	watchlists map[*cluster.Partition]*watchlist
}

// New returns a preemptor that has judged no claim.
func New(c *cluster.Cluster, finder *place.Finder, planner *makeroom.Planner, holds *reserve.Holds) Preemptor {
	p := Preemptor{Cluster: c, Finder: finder, Planner: planner, Holds: holds, watchlists: map[*cluster.Partition]*watchlist{}}
	c.WatchJobs(func(j *cluster.Job) {
		if list := p.watchlists[j.Partition]; list != nil {
			list.changedJobs = append(list.changedJobs, j)
		}
	})
	return p
}

// Plan finds room for a job's next placement, by evicting others or by waiting for tasks that
// are stopping anyway. It returns nil if the job has no right to any.
//
// awaitsTurn says that a job below its fair share evicts no one because room for it is coming free.
func (p Preemptor) Plan(clock *policy.Clock, j *cluster.Job) (plan *makeroom.Plan, awaitsTurn bool) {
	c := p.Cluster
	if !policy.MayClaim(c, j) || policy.FullQueue(j) != nil {
		return nil, false
	}
	// Without caches, the plan alone decides. That shows whether CouldClaim ever rules out too much.
	if c.CacheLimit != cluster.NoCaches && !p.CouldClaim(clock, j) || p.Finder.MisfitOf(j.Class) != place.NoMisfit {
		return nil, false
	}
	plan = p.mildestPlan(clock, j)
	if plan == nil || !policy.GraceAllows(c, j.Partition, makeroom.TotalNeed(c.Axes, plan.Victims)) {
		return nil, false
	}
	if len(plan.Victims) == 0 && !policy.IsEntitled(j) {
		return nil, policy.IsBelowShare(j) // Only a guarantee gives a right to room that is coming free.
	}
	return plan, false
}

// Claim stops a plan's victims, and keeps its spots for the job.
func (p Preemptor) Claim(now time.Time, j *cluster.Job, plan *makeroom.Plan) {
	c := p.Cluster
	c.ReleaseAll(j, schema.Hold)
	for _, victim := range plan.Victims {
		stop := schema.Stop{Cause: schema.StopEvicted, Message: lifecycle.EvictedPrefix + cause(j, victim.Job, plan.ByShare), For: j.ID}
		for _, a := range victim.Attempts {
			c.Stop(now, a, stop)
		}
	}
	if len(plan.Victims) > 0 {
		c.NoteEviction(j)
	}
	c.Reserve(j, schema.Claim, plan.Spots)
}

func cause(claimant, victim *cluster.Job, byShare bool) string {
	if claimant.Queue == victim.Queue {
		return fmt.Sprintf("job %s has a higher priority", claimant.Label())
	}
	if byShare {
		return fmt.Sprintf("%s takes its fair share for job %s", claimant.Queue.Name, claimant.Label())
	}
	return fmt.Sprintf("%s takes back its guarantee for job %s", policy.Guarantor(claimant).Name, claimant.Label())
}

// mildestPlan takes the mildest terms that work.
func (p Preemptor) mildestPlan(clock *policy.Clock, j *cluster.Job) *makeroom.Plan {
	binding := p.Holds.BindingClaim(clock.Now, j)
	for terms := range p.termsFor(clock, j) {
		if found := p.Planner.Plan(clock, j, terms, binding); found != nil {
			return found
		}
	}
	return nil
}

// termsFor yields those on which a job may evict, the mildest first.
func (p Preemptor) termsFor(clock *policy.Clock, j *cluster.Job) iter.Seq[*terms] {
	return func(yield func(*terms) bool) {
		var rights []policy.Right
		if j.Queue.PreemptByPriority || policy.IsEntitled(j) {
			rights = policy.Rights(j)
		}
		for _, pushesBelow := range [...]bool{false, true} {
			for _, right := range rights {
				if !yield(&terms{cluster: p.Cluster, clock: clock, claimant: j, right: right, pushesBelow: pushesBelow}) {
					return
				}
			}
		}
		if policy.IsBelowShare(j) {
			right := policy.ShareRightOf(j)
			yield(&terms{cluster: p.Cluster, clock: clock, claimant: j, right: policy.AnyDepth, byShare: right, gpusByShare: right.MostGPUs(j)})
		}
	}
}
