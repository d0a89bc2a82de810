package preempt

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// verdict is what a look at one claim has found.
type verdict struct {
	// stands says that the claim can still be met.
	stands bool
	// spots is where its job can start now, or nil.
	spots []cluster.Spot
	// waitsFor is set if the claim stands and has no spots.
	waitsFor trigger
}

// Review starts each claimant that has room, in its claim or elsewhere, and gives up the claims that
// can no longer be met. It takes the oldest job first, and passes over the claims for which nothing has changed.
func (p Preemptor) Review(clock *policy.Clock, partition *cluster.Partition) {
	c, now, list := p.Cluster, clock.Now, p.watchlistOf(partition)
	if list == nil {
		return
	}
	for claim := range list.sweep {
		found := p.judge(now, claim.Reservation)
		if found.stands && found.spots == nil {
			list.putOff(claim, found.waitsFor)
			continue
		}
		c.Release(claim.Reservation)
		if found.spots != nil {
			c.Start(now, claim.Job, found.spots)
		}
	}
	if len(list.all) == 0 {
		delete(p.watchlists, partition)
	} else {
		clock.Wake = cluster.Sooner(clock.Wake, list.validUntil)
	}
}

// watchlistOf returns nil for a partition that has no claims.
func (p Preemptor) watchlistOf(partition *cluster.Partition) *watchlist {
	c := p.Cluster
	if list := p.watchlists[partition]; list != nil && !list.isOutdated() {
		return list
	}
	delete(p.watchlists, partition)
	if claims := c.Reservations(partition, schema.Claim); len(claims) > 0 {
		p.watchlists[partition] = newWatchlist(c, partition, claims)
	}
	return p.watchlists[partition]
}

// judge looks at the cluster as it would be if the claim had not been made.
func (p Preemptor) judge(now time.Time, claim *cluster.Reservation) (found verdict) {
	c := p.Cluster
	held := p.Holds.HeldFrom(now, claim.Job) // Holds cannot be asked during a trial.
	if policy.MayShun(c, claim.Job) || claim.Job.Class.HasRoles() || slices.ContainsFunc(claim.Tasks, hasRoomNow) {
		c.WithoutClaim(claim, func() { found = p.judgeUncounted(claim, held) })
		return found
	}
	// No search can end on the claim's own nodes, so no cache need hear of them.
	trial := c.NewTrial(cluster.LoadsAndQueues, vector.OnlyLater)
	defer trial.Rollback()
	for _, task := range claim.Tasks {
		trial.Remove(task)
	}
	return p.judgeUncounted(claim, held)
}

// hasRoomNow reports whether a claimed task's node has room for it, if no claim counts.
func hasRoomNow(task *cluster.Occupant) bool {
	room := task.Node.Room(&task.Node.Loads[vector.Now])
	return room.Fits(task.Need)
}

func (p Preemptor) judgeUncounted(claim *cluster.Reservation, held place.HeldLoad) verdict {
	c, j, own := p.Cluster, claim.Job, claim.Spots()
	switch {
	case !policy.MayKeepClaims(c, j) || !policy.WithinLimits(j, vector.Later) || !place.StillSuits(claim) || !place.FitsLater(c, j, own):
		return verdict{}
	case !policy.WithinLimits(j, vector.Now):
		return verdict{stands: true, waitsFor: aLimit}
	case place.FitsNow(c, j, own, place.NoHolds): // A claim was planned around the holds of its time, and later holds around it.
		return verdict{stands: true, spots: own}
	}
	waitsFor := aNode
	if j.Class.HasRoles() || j.Class.Tasks > 1 && len(j.Class.Rules) > 0 || c.Census.IsGuardedFromAfar(j.Neighbour) {
		waitsFor = anything
	}
	found := p.Finder.Find(j, func(n *cluster.Node) *machine.Load {
		if len(n.Holds) > 0 {
			waitsFor = anything // A hold may cease to bind while its node stays as it is.
		}
		return held(n)
	})
	return verdict{stands: true, spots: found.Spots, waitsFor: waitsFor}
}
