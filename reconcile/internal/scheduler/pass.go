package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/pending"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/preempt"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/reserve"
	"github.com/clusterctl/clusterctl/schema"
)

// maxIdlePasses bounds the passes in a row that only move reservations about.
const maxIdlePasses = 8

// passes makes the decisions.
type passes struct {
	cluster   *cluster.Cluster
	pending   *pending.Jobs
	holds     *reserve.Holds
	preemptor preempt.Preemptor
	// clock is that of the last pass.
	clock policy.Clock
	// isRestless says that the last settle ended on maxIdlePasses.
	isRestless bool
}

// settle makes passes over all partitions for as long as one could have opened a way for a job that it had passed over.
func (p *passes) settle(now time.Time) {
	c := p.cluster
	if c.IsSettled() && (p.clock.Wake.IsZero() || p.clock.Wake.After(now)) {
		return
	}
	for idle := 0; idle < maxIdlePasses; idle++ {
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
	p.preemptor.Review(&p.clock, partition)
	p.pending.Begin(partition, p.hasFloorAChance)
	guard := p.holds.Guard(&p.clock)
	for subqueue := p.pending.Next(partition); subqueue != nil; subqueue = p.pending.Next(partition) {
		j := subqueue.Job()
		switch { // After a placement the next job most likely fits too, and is tried at once.
		case !subqueue.IsPlacing() && !p.hasFloorAChance(subqueue):
			guard.PassOver(subqueue)
		case j.CountVariants() > 1 && policy.GatesOf(p.cluster, j) != 0:
			subqueue.Omit()
		case !subqueue.IsPlacing() && !p.hasChance(subqueue, subqueue.Floor(), j):
			guard.PassOver(subqueue)
			subqueue.SkipKind()
		case p.start(guard, j) || p.claim(guard, subqueue):
			p.pending.UseChanged(j)
			subqueue.Placed(policy.GatesOf(p.cluster, j) == 0)
		case policy.MayShun(p.cluster, j): // A larger job may be let onto a node that this one keeps off.
			guard.PassOver(subqueue)
			subqueue.SkipSimilar()
		default:
			guard.PassOver(subqueue)
			subqueue.SkipLarger(func(floor *cluster.Job) bool { return p.hasChance(subqueue, floor, j) })
		}
	}
}

// hasChance is false if no job could start or claim now that asks for at least as much as a floor, and has
// another job's conditions on the node. It spares a pass the search for each job.
func (p *passes) hasChance(subqueue *pending.Subqueue, floor, like *cluster.Job) bool {
	mayStart := p.holds.MayFindRoom(p.clock.Now, floor, like.Class) && policy.WithinLimits(floor, policy.BothMoments...) && !p.isLimitHeld(floor)
	return mayStart || !awaitsTurn(subqueue, floor) && p.mayClaim(floor) && p.preemptor.CouldClaim(&p.clock, floor)
}

func (p *passes) hasFloorAChance(subqueue *pending.Subqueue) bool {
	floor := subqueue.Floor()
	return p.hasChance(subqueue, floor, floor)
}

// awaitsTurn reports whether a job of a subqueue evicts no one for the rest of the pass.
func awaitsTurn(subqueue *pending.Subqueue, j *cluster.Job) bool {
	return subqueue.AwaitsTurn() && !policy.IsEntitled(j)
}

func (p *passes) isLimitHeld(j *cluster.Job) bool {
	hold, _ := p.holds.KeepingLimitFrom(p.clock.Now, j)
	return hold != nil
}

// start places a job if it can start now, once the jobs that it would pass have their holds.
func (p *passes) start(guard *reserve.Guard, turn *cluster.Job) bool {
	for {
		j, spots := p.findRoom(p.clock.Now, turn, p.isLimitHeld)
		if spots == nil {
			return false
		}
		if !guard.Protect(j, spots) {
			p.cluster.ReleaseAll(j, schema.Hold)
			p.cluster.Start(p.clock.Now, j, spots)
			return true
		}
	}
}

// startOutOfTurn places a job if it can start now, and gives no other a hold for that.
func (p *passes) startOutOfTurn(now time.Time, successor *cluster.Job) {
	p.cluster.ResolveShares()
	if j, spots := p.findRoom(now, successor, func(*cluster.Job) bool { return false }); spots != nil {
		p.cluster.ReleaseAll(j, schema.Hold)
		p.cluster.Start(now, j, spots)
	}
}

// findRoom returns the best of a job's variants that can start now, and its spots, or nil.
func (p *passes) findRoom(now time.Time, j *cluster.Job, isLimitHeld func(*cluster.Job) bool) (best *cluster.Job, spots []cluster.Spot) {
	finder := p.preemptor.Finder
	for _, variant := range j.Variants() {
		if best != nil && best.Preference < variant.Preference {
			break
		}
		if variant.Refusal != "" || !policy.WithinLimits(variant, policy.BothMoments...) || isLimitHeld(variant) {
			continue
		}
		if j.CountVariants() > 1 && !p.holds.MayFindRoom(now, variant, variant.Class) { // No floor has ruled the other variants out.
			continue
		}
		if found := p.holds.FindRoom(now, variant); found != nil && (best == nil || finder.Grade(variant, found).IsBetter(finder.Grade(best, spots))) {
			best, spots = variant, found
		}
	}
	return best, spots
}

// mayClaim is false for a job that must leave a part of a limit or of a guarantee to a holder.
func (p *passes) mayClaim(j *cluster.Job) bool {
	return policy.MayClaim(p.cluster, j) && !p.isLimitHeld(j) && p.holds.KeepingGuaranteeFrom(p.clock.Now, j) == nil
}

// claim evicts for a subqueue's job if it may, in the same way, and reports whether the job now has a claim.
func (p *passes) claim(guard *reserve.Guard, subqueue *pending.Subqueue) bool {
	j := subqueue.Job()
	for !awaitsTurn(subqueue, j) && p.mayClaim(j) {
		plan, isRoomComing := p.preemptor.Plan(&p.clock, j)
		if isRoomComing {
			subqueue.AwaitTurn()
		}
		if plan == nil {
			return false
		}
		if guard.Protect(j, plan.Spots) {
			continue
		}
		p.preemptor.Claim(p.clock.Now, j, plan)
		for _, victim := range plan.Victims {
			if victim.Job.Partition == j.Partition && victim.Job.Account != nil {
				p.pending.UseChanged(victim.Job)
			}
		}
		return true
	}
	return false
}
