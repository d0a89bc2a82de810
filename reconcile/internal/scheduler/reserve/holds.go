// Package reserve keeps smaller jobs from passing a large one for ever. It gives the large job a
// hold, which keeps room for it as running tasks end, and evicts nothing.
//
// The rules, each in a file of its own:
//
//   - A job gets a hold when another takes what it waits for (guard.go).
//   - A hold keeps out every job but those that end in time or have a better right (backfill.go).
//   - A hold that makes no progress moves, or rests (patience.go).
//   - A hold moves onto room that comes free (move.go).
//
// A hold is a cluster.Reservation. One that has no spots keeps only the job's part of a limit.
package reserve

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vacancy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Holds manages the holds of one cluster.
type Holds struct {
	cluster   *cluster.Cluster
	finder    *place.Finder
	planner   *makeroom.Planner
	waits     *waits
	vacancies *vacancy.Index
	guard     Guard
}

// New takes over the holds that a cluster has.
func New(c *cluster.Cluster, finder *place.Finder, planner *makeroom.Planner) *Holds {
	w := &waits{cluster: c}
	return &Holds{cluster: c, finder: finder, planner: planner, waits: w, vacancies: vacancy.New(c, w.unheldRoom)}
}

// NeededAt returns when the last time limit of the tasks in a hold's way ends, or zero if none has one.
func (h *Holds) NeededAt(r *cluster.Reservation) time.Time {
	if r.Kind != schema.Hold {
		return time.Time{}
	}
	return h.waits.current().byHold[r].neededAt
}

// Review begins a pass. A hold that no longer leads to a start moves before any job has its turn, or is given up.
func (h *Holds) Review(clock *policy.Clock, p *cluster.Partition) {
	c := h.cluster
	for _, r := range c.Reservations(p, schema.Hold) {
		j, w := r.Job, h.waits.current().byHold[r]
		if policy.GatesOf(c, j) != 0 || policy.FullQueue(j) != nil {
			c.Release(r)
			continue
		}
		if j.Patience != nil && w.stillSuits(clock, c) && w.leadsToStart(c) {
			h.followProgress(clock, w)
			continue
		}
		hasMoved := h.reserve(clock, j, termsOf(clock, j), anyOther)
		if !hasMoved && !h.mayAwaitRoom(clock, w) {
			c.Release(r)
		}
	}
}

// mayAwaitRoom reports whether a hold whose limit has room for its job, but for which other holds leave
// no room on the nodes, still keeps that limit.
func (h *Holds) mayAwaitRoom(clock *policy.Clock, w *wait) bool {
	j := w.Job
	return j.HoldsOnlyLimit && !w.isHopeless && h.hasOtherHolds(j) && !clock.HasReached(longestKept.After(patienceOf(j).Since))
}

func (h *Holds) hasOtherHolds(j *cluster.Job) bool {
	return slices.ContainsFunc(h.waits.current().all, func(w *wait) bool { return len(w.Tasks) > 0 && w.Job.Partition == j.Partition })
}

// anyOther has a new hold stay clear of all others.
func anyOther(*cluster.Job) bool { return true }

// reserve gives a job a hold, in place of any that it has, and reports whether it could. While a
// limit is in the way, the hold has no spots. It takes the room of the holders that it need not avoid.
func (h *Holds) reserve(clock *policy.Clock, j *cluster.Job, terms terms, mustAvoid func(holder *cluster.Job) bool) bool {
	var spots []cluster.Spot
	if policy.WithinLimits(j, vector.Later) {
		plan := h.plan(clock, j, terms, func(r *cluster.Reservation) bool { return !r.Job.Is(j) && mustAvoid(r.Job) })
		if plan == nil {
			return false
		}
		spots = plan.Spots
	}
	w := draftWait(h.cluster, j, terms, spots)
	if !w.leadsToStart(h.cluster) {
		return false
	}
	for _, spot := range spots {
		for _, other := range slices.Clone(spot.Node.Holds) {
			if !mustAvoid(other.Job) {
				h.cluster.Release(other)
			}
		}
	}
	h.cluster.ReleaseAll(j, schema.Hold)
	h.cluster.Reserve(j, schema.Hold, spots)
	h.beginWait(clock, w)
	return true
}

// plan spares the queue of a job that is behind. Only a job with no hold makes do with room behind its own queue's tasks.
// The first try does not spare it, since all queues share the planner's cache for that.
func (h *Holds) plan(clock *policy.Clock, j *cluster.Job, t terms, binds makeroom.Binding) *makeroom.Plan {
	plan := h.planner.Plan(clock, j, t, binds)
	if plan == nil || !t.isBehind || !slices.ContainsFunc(plan.Victims, func(v *makeroom.Victim) bool { return v.Job.Queue == j.Queue }) {
		return plan
	}
	t.spared = j.Queue
	if better := h.planner.Plan(clock, j, t, binds); better != nil || j.Reservation != "" {
		return better
	}
	return plan
}
