// Package preempt evicts running tasks for a job that has a right to their room: by its queue's
// guarantee, or by priority within a queue. The job then has a claim, which keeps the room for it
// while its victims stop.
package preempt

import (
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/reserve"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Preemptor makes and follows the claims of one cluster. It has no state of its own.
type Preemptor struct {
	Cluster *cluster.Cluster
	Finder  *place.Finder
	Planner *makeroom.Planner
	Holds   *reserve.Holds
}

// Claim makes room for a job's next placement, by evicting others or by waiting for tasks that
// are stopping anyway. It reports whether it did.
func (p Preemptor) Claim(clock *policy.Clock, j *cluster.Job) (victims []*makeroom.Victim, hasClaimed bool) {
	c := p.Cluster
	if !policy.MayClaim(c, j) || policy.FullQueue(j) != nil || p.Finder.MisfitOf(j.Class) != place.NoMisfit {
		return nil, false
	}
	plan := p.plan(clock, j)
	if plan == nil || !policy.GraceAllows(c, j.Partition, makeroom.TotalNeed(c.Axes, plan.Victims)) {
		return nil, false
	}
	if len(plan.Victims) == 0 && !policy.IsEntitled(j) {
		return nil, false // Priority alone gives no right to room that is coming free. Its turn decides.
	}
	c.ReleaseAll(j, schema.Hold)
	for _, victim := range plan.Victims {
		stop := schema.Stop{Cause: schema.StopEvicted, Message: lifecycle.EvictedPrefix + cause(j, victim.Job), For: j.ID}
		for _, a := range victim.Attempts {
			c.Stop(clock.Now, a, stop)
		}
	}
	if len(plan.Victims) > 0 {
		c.NoteEviction(j)
	}
	p.Holds.NoteClaim(j, plan.Spots)
	c.Reserve(j, schema.Claim, plan.Spots)
	return plan.Victims, true
}

func cause(claimant, victim *cluster.Job) string {
	if claimant.Queue == victim.Queue {
		return fmt.Sprintf("job %s has a higher priority", claimant.Label())
	}
	return fmt.Sprintf("%s takes back its guarantee for job %s", policy.Guarantor(claimant).Name, claimant.Label())
}

// plan takes the mildest terms that work.
func (p Preemptor) plan(clock *policy.Clock, j *cluster.Job) *makeroom.Plan {
	rights := policy.Rights(j)
	binding := p.Holds.BindingClaim(clock.Now, j)
	for _, pushesBelow := range []bool{false, true} {
		for _, right := range rights {
			terms := &terms{cluster: p.Cluster, clock: clock, claimant: j, right: right, pushesBelow: pushesBelow}
			if found := p.Planner.Plan(clock, j, terms, binding); found != nil {
				return found
			}
		}
	}
	return nil
}

// Review starts each claimant that has room, in its claim or elsewhere, and gives up the
// claims that can no longer be met.
func (p Preemptor) Review(now time.Time, partition *cluster.Partition) {
	c := p.Cluster
	for _, claim := range c.Reservations(partition, schema.Claim) {
		var stands bool
		var spots []cluster.Spot
		c.WithoutClaim(claim, func() { stands, spots = p.judge(now, claim) })
		if !stands || spots != nil {
			c.Release(claim)
		}
		if spots != nil {
			c.Start(now, claim.Job, spots)
		}
	}
}

// judge says whether a claim that does not count can still be met, and where its job can start now.
func (p Preemptor) judge(now time.Time, claim *cluster.Reservation) (stands bool, spots []cluster.Spot) {
	c, j, own := p.Cluster, claim.Job, claim.Spots()
	stands = policy.MayKeepClaims(c, j) && policy.WithinLimits(j, vector.Later) && place.StillSuits(claim) && place.FitsLater(c, j, own)
	switch {
	case !stands || !policy.WithinLimits(j, vector.Now):
		return stands, nil
	case place.FitsNow(c, j, own, place.NoHolds): // A claim was planned around the holds of its time, and later holds around it.
		return true, own
	default:
		return true, p.Finder.Find(j, p.Holds.HeldFrom(now, j)).Spots
	}
}
