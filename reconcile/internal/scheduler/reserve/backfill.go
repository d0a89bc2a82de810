package reserve

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// binding says whether holds keep one job out of their room.
type binding struct {
	holds *Holds
	job   *cluster.Job
	now   time.Time
	// usesRights lets the job into the holds that it has a right to.
	usesRights bool
}

// binds is the one rule: a hold keeps out every other job, unless that ends before the room is
// needed, or has a right to it.
func (b binding) binds(known *hold) bool {
	return known.Job != b.job && !b.endsInTime(known) && (!b.usesRights || !hasRightTo(b.job, known))
}

func (b binding) endsInTime(known *hold) bool {
	j := b.job
	return j.TimeLimit > 0 && !j.IsService && !j.TimeLimit.After(b.now).After(known.neededAt)
}

// heldLoad implements place.HeldLoad.
func (b binding) heldLoad(n *cluster.Node) (load *machine.Load) {
	var gone []*cluster.Attempt
	for _, r := range n.Holds {
		known := b.holds.of(r)
		if !b.binds(known) {
			continue
		}
		if load == nil {
			load = n.Loads[vector.Later].Clone()
		}
		r.AddTo(load, n)
		for _, a := range known.inTheWay {
			if a.Node == n && !a.IsStopping && !slices.Contains(gone, a) {
				load.Remove(a.Grant)
				gone = append(gone, a)
			}
		}
	}
	return load
}

// window returns the longest time limit with which the job would be let into one of some holds that bind it.
func (b binding) window(holds []*cluster.Reservation) (longest schema.Duration) {
	for _, r := range holds {
		if known := b.holds.of(r); known.neededAt.After(b.now) && !b.job.IsService && b.binds(known) {
			longest = max(longest, schema.Duration(known.neededAt.Sub(b.now)))
		}
	}
	return longest
}

func (b binding) windowOn(nodes []*cluster.Node) (longest schema.Duration) {
	for _, n := range nodes {
		longest = max(longest, b.window(n.Holds))
	}
	return longest
}

// HeldFrom returns the room that a job must leave alone if it uses no right to another's hold.
func (h *Holds) HeldFrom(now time.Time, j *cluster.Job) place.HeldLoad {
	return binding{holds: h, job: j, now: now}.heldLoad
}

// FindRoom finds spots in which a job can start now. It keeps clear of every hold if it can, and
// else takes the room of those that the job has a right to.
//
// With no spots it returns the backfill window: the longest time limit with which a job like this
// one would have been let into some held room, or 0.
func (h *Holds) FindRoom(now time.Time, j *cluster.Job) (spots []cluster.Spot, window schema.Duration) {
	b := binding{holds: h, job: j, now: now}
	found := h.finder.Find(j, b.heldLoad)
	if found.Spots != nil {
		return found.Spots, 0
	}
	if j.Reservation == schema.Hold {
		if own := j.Reservations[0].Spots(); place.FitsNow(h.cluster, j, own, b.heldLoad) {
			return own, 0
		}
	}
	if len(found.Held) == 0 {
		return nil, 0
	}
	window = b.windowOn(found.Held)
	b.usesRights = true
	found = h.finder.Find(j, b.heldLoad)
	for _, known := range h.on(found.Spots, func(known *hold) bool { return !b.endsInTime(known) && !b.binds(known) }) {
		known.isOverridden = true
	}
	return found.Spots, max(window, b.windowOn(found.Held))
}

// BindingClaim returns the test of whether a job's claim must stay clear of a hold.
func (h *Holds) BindingClaim(now time.Time, j *cluster.Job) func(*cluster.Reservation) bool {
	return func(r *cluster.Reservation) bool { return binding{h, j, now, true}.binds(h.of(r)) }
}

// ClaimWindow is the backfill window of a job that may evict.
func (h *Holds) ClaimWindow(now time.Time, j *cluster.Job) schema.Duration {
	return binding{h, j, now, true}.window(h.cluster.Reservations(j.Partition, schema.Hold))
}

// NoteClaim tells the holds that a job has a right to that it is about to claim some spots.
func (h *Holds) NoteClaim(j *cluster.Job, spots []cluster.Spot) {
	for _, known := range h.on(spots, func(known *hold) bool { return hasRightTo(j, known) }) {
		known.isOverridden = true
	}
}
