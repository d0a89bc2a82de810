package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/pending"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/preempt"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/reserve"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// maxIdleRounds bounds the rounds in a row that only move reservations about.
const maxIdleRounds = 8

// passes makes the decisions.
type passes struct {
	cluster   *cluster.Cluster
	pending   *pending.Jobs
	holds     *reserve.Holds
	preemptor preempt.Preemptor
	// clock is that of the last round.
	clock policy.Clock
	// isRestless says that the last settle ended on maxIdleRounds.
	isRestless bool
}

// settle makes rounds of passes for as long as one could have opened a way for a job that it had passed over.
func (p *passes) settle(now time.Time) {
	c := p.cluster
	if c.IsSettled() && (p.clock.Wake.IsZero() || p.clock.Wake.After(now)) {
		return
	}
	for idle := 0; idle < maxIdleRounds; idle++ {
		c.ResolveShares()
		p.clock = policy.Clock{Now: now}
		before := c.Activity
		for _, partition := range c.Partitions {
			p.pass(partition)
		}
		p.isRestless = c.Activity != before
		if !p.isRestless {
			break
		}
		if c.Activity.Placements > before.Placements || c.Activity.Evictions > before.Evictions {
			idle = 0
		}
	}
	c.MarkSettled()
}

// pass tries a partition's waiting jobs in turn, one placement at a time.
func (p *passes) pass(partition *cluster.Partition) {
	p.holds.Review(&p.clock, partition)
	p.preemptor.Review(p.clock.Now, partition)
	p.pending.Begin(partition, p.holds.HolderIn)
	for subqueue := p.pending.Next(partition); subqueue != nil; subqueue = p.pending.Next(partition) {
		j := subqueue.Job()
		hasStarted, window := p.start(j)
		if hasStarted || p.claim(j) {
			p.pending.UseChanged(j)
			subqueue.Again()
		} else {
			p.wait(subqueue, window)
		}
	}
}

// start places a job if it can start now. If not, it returns the job's backfill window.
func (p *passes) start(j *cluster.Job) (hasStarted bool, window schema.Duration) {
	if !policy.WithinLimits(j, policy.BothMoments...) {
		return false, 0
	}
	spots, window := p.holds.FindRoom(p.clock.Now, j)
	if spots == nil {
		return false, window
	}
	p.cluster.ReleaseAll(j, schema.Hold)
	p.cluster.Start(p.clock.Now, j, spots)
	return true, 0
}

// claim evicts for a job if it may, and reports whether the job now has a claim.
func (p *passes) claim(j *cluster.Job) bool {
	victims, hasClaimed := p.preemptor.Claim(&p.clock, j)
	for _, victim := range victims {
		if victim.Job.Partition == j.Partition && victim.Job.Account != nil {
			p.pending.UseChanged(victim.Job)
		}
	}
	return hasClaimed
}

// wait follows a turn in which a subqueue's job could neither start nor claim. The job may get a hold,
// and jobs like it that could fare better get a turn.
func (p *passes) wait(subqueue *pending.Subqueue, window schema.Duration) {
	j := subqueue.Job()
	lacksOnlyRoom := policy.WithinLimits(j, vector.Later)
	if lacksOnlyRoom && p.holds.Reserve(&p.clock, j) {
		p.pending.OfferAll(j) // The other subqueues say whether the new hold has a backlog.
	}
	if policy.MayClaim(p.cluster, j) { // A shorter job may also evict in held room.
		window = max(window, p.holds.ClaimWindow(p.clock.Now, j))
	}
	p.holds.NoteFailedTurn(subqueue, lacksOnlyRoom)
	if subqueue.HasPeersLeft() {
		p.offerOtherUsers(subqueue, window)
	}
	if subqueue.SkipToShorter(window) {
		subqueue.Again()
	}
}

// offerOtherUsers gives a turn to the same request of another user, if that is under another
// user_limit, may shun other nodes, ends in time to backfill, or has waited long enough for a hold.
func (p *passes) offerOtherUsers(failed *pending.Subqueue, window schema.Duration) {
	j := failed.Job()
	over, overflows := policy.OverflowOf(j, j.Class.Total, policy.BothMoments...)
	isUserLimited := overflows && j.Queue.IsUnderUserLimit() && (over.Queue != nil || policy.HasEvictionsLeft(j))
	isTooEarly := p.holds.IsTooEarly(&p.clock, j)
	mayShun := policy.MayShun(p.cluster, j)
	if isUserLimited || mayShun || isTooEarly || window > 0 {
		failed.OfferPeers(func(peer *pending.Subqueue) bool {
			return isUserLimited || mayShun || peer.MayEndWithin(window) || isTooEarly && p.holds.IsDue(&p.clock, peer.SubmittedAt())
		})
	}
}
