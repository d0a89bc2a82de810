// Package reserve keeps room for a job that has waited long, so that smaller jobs cannot pass it
// for ever, and decides who may backfill that room meanwhile.
//
// Each leaf queue has at most one hold. A hold lies where room will be free soonest, and evicts nothing.
package reserve

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/memo"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/pending"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Holds manages the holds of one cluster.
type Holds struct {
	cluster *cluster.Cluster
	pending *pending.Jobs
	finder  *place.Finder
	planner *makeroom.Planner
	// Both maps may still have holds that have been released.
	known   map[*cluster.Reservation]*hold
	byQueue map[*cluster.Account]*hold
	covers  memo.Map[[2]*cluster.Class, bool]
}

// hold is what passes work out about one hold. Only its Reservation is stored.
type hold struct {
	*cluster.Reservation
	// inTheWay lists the tasks that must end first, and neededAt is when their time limits do.
	// It is zero if that is not known.
	inTheWay []*cluster.Attempt
	neededAt time.Time
	// hasHadTurn says that the job has had its turn in this pass.
	hasHadTurn bool
	// hasBacklog says that the pass has met more work of the job's queue that lacks only room.
	hasBacklog bool
	// overtakers caches the function of that name.
	overtakers vector.Vector
	// isOverridden says that another job has taken some of the room, so that better may be found.
	isOverridden bool
}

// New takes over the holds that a cluster has.
func New(c *cluster.Cluster, jobs *pending.Jobs, finder *place.Finder, planner *makeroom.Planner) *Holds {
	return &Holds{cluster: c, pending: jobs, finder: finder, planner: planner, known: map[*cluster.Reservation]*hold{}, byQueue: map[*cluster.Account]*hold{}}
}

func (h *Holds) of(r *cluster.Reservation) *hold {
	known := h.known[r]
	if known == nil {
		known = &hold{Reservation: r, overtakers: h.cluster.Axes.Zero()}
		h.known[r] = known
	}
	return known
}

// in returns a queue's hold, or nil.
func (h *Holds) in(account *cluster.Account) *hold {
	if known := h.byQueue[account]; known != nil && !known.IsReleased {
		return known
	}
	return nil
}

// HolderIn returns the job that has a queue's hold, or nil.
func (h *Holds) HolderIn(account *cluster.Account) *cluster.Job {
	if known := h.in(account); known != nil {
		return known.Job
	}
	return nil
}

// where returns those of a partition's holds that meet a test, oldest job first.
func (h *Holds) where(p *cluster.Partition, test func(*hold) bool) []*cluster.Reservation {
	return slices.DeleteFunc(h.cluster.Reservations(p, schema.Hold), func(r *cluster.Reservation) bool { return !test(h.of(r)) })
}

// on returns the holds on some spots' nodes that meet a test.
func (h *Holds) on(spots []cluster.Spot, test func(*hold) bool) (found []*hold) {
	for _, spot := range spots {
		for _, r := range spot.Node.Holds {
			if known := h.of(r); !slices.Contains(found, known) && test(known) {
				found = append(found, known)
			}
		}
	}
	return found
}

// NeededAt returns when the time limits of the tasks in a hold's way end, or zero if that is not known.
func (h *Holds) NeededAt(r *cluster.Reservation) time.Time {
	if known := h.known[r]; known != nil {
		return known.neededAt
	}
	return time.Time{}
}

// Refresh works out what is in the way of each hold, for a reader of a cluster that no pass has settled.
func (h *Holds) Refresh() {
	for _, p := range h.cluster.Partitions {
		for _, r := range h.cluster.Reservations(p, schema.Hold) {
			h.of(r).findTasksInTheWay()
		}
	}
}

// Review begins a pass. A hold that no longer leads to a start moves before any job has its turn, or is given up.
func (h *Holds) Review(clock *policy.Clock, p *cluster.Partition) {
	maps.DeleteFunc(h.known, func(r *cluster.Reservation, _ *hold) bool { return r.IsReleased })
	holds := h.cluster.Reservations(p, schema.Hold)
	for _, r := range holds {
		delete(h.byQueue, r.Job.Account)
	}
	var moving []*cluster.Job
	for _, r := range holds {
		j, known := r.Job, h.of(r)
		known.hasHadTurn, known.hasBacklog = false, false
		lacksOnlyRoom := h.pending.SubqueueOf(j) != nil && h.in(j.Account) == nil && policy.WithinLimits(j, vector.Later)
		if lacksOnlyRoom && !known.isOverridden && place.StillSuits(r) && h.leadsToStart(known) {
			h.byQueue[j.Account] = known
			known.overtakers = overtakers(j)
			continue
		}
		h.cluster.Release(r)
		if lacksOnlyRoom {
			moving = append(moving, j)
		}
	}
	for _, j := range moving {
		h.Reserve(clock, j)
	}
}

// IsDue reports whether a job that was submitted at some time has waited for reserve_after.
func (h *Holds) IsDue(clock *policy.Clock, submittedAt time.Time) bool {
	return clock.HasReached(h.cluster.Spec.Cluster.ReserveAfter.After(submittedAt))
}

func (h *Holds) isDueFor(clock *policy.Clock, j *cluster.Job) bool {
	return h.IsDue(clock, j.SubmittedAt) && (j.Deadline == nil || j.Deadline.At.After(clock.Now))
}

// IsTooEarly reports whether a job that lacks only room could have its queue's hold, but for the time.
func (h *Holds) IsTooEarly(clock *policy.Clock, j *cluster.Job) bool {
	return policy.WithinLimits(j, vector.Later) && h.mayTakeHold(j) && !h.isDueFor(clock, j)
}

// mayTakeHold goes by a queue having one hold, which stays with its job until one that has a
// higher priority, or displaces it, is due.
func (h *Holds) mayTakeHold(j *cluster.Job) bool {
	current := h.in(j.Account)
	return len(j.Reservations) == 0 && (current == nil || current.Job.Spec.Priority < j.Spec.Priority || displaces(j, current))
}

// Reserve keeps room for a job that lacks nothing else, if it is due a hold. It reports whether it did.
func (h *Holds) Reserve(clock *policy.Clock, j *cluster.Job) bool {
	if !h.mayTakeHold(j) || !h.isDueFor(clock, j) || h.finder.MisfitOf(j.Class) != place.NoMisfit || h.awaitsTurn(j) {
		return false
	}
	replaced := h.in(j.Account)
	spots := h.plan(clock, j, func(other *hold) bool { return other != replaced })
	if spots == nil {
		spots = h.takeOver(clock, j)
	}
	if spots == nil {
		return false
	}
	if replaced != nil {
		h.cluster.Release(replaced.Reservation)
	}
	made := h.of(h.cluster.Reserve(j, schema.Hold, spots))
	made.overtakers = overtakers(j)
	made.findTasksInTheWay()
	h.byQueue[j.Account] = made
	return true
}

// takeOver plans a hold in the room of other queues' holds that must give way, and gives those up.
func (h *Holds) takeOver(clock *policy.Clock, j *cluster.Job) []cluster.Spot {
	// A job of the same queue with a higher priority and a lesser right would take the hold and lose it again, in a circle.
	replaced, higher := h.in(j.Account), h.higherPriorities(j)
	allHigher := func(test func(*cluster.Job) bool) bool {
		return !slices.ContainsFunc(higher, func(other *cluster.Job) bool { return !test(other) })
	}
	yields := func(other *hold) bool {
		switch {
		case other == replaced:
			return false
		case overrides(j, other) && allHigher(func(rival *cluster.Job) bool { return overrides(rival, other) }):
			return true
		default:
			return displaces(j, other) && allHigher(func(rival *cluster.Job) bool { return policy.IsLarger(rival, j) })
		}
	}
	if len(h.where(j.Partition, yields)) == 0 {
		return nil
	}
	spots := h.plan(clock, j, func(other *hold) bool { return other != replaced && !yields(other) })
	for _, other := range h.on(spots, yields) {
		h.cluster.Release(other.Reservation)
	}
	return spots
}

// plan returns only spots that Review would let stand.
func (h *Holds) plan(clock *policy.Clock, j *cluster.Job, binds func(*hold) bool) []cluster.Spot {
	found := h.planner.Plan(clock, j, waitingTerms{}, func(r *cluster.Reservation) bool { return binds(h.of(r)) })
	if found == nil {
		return nil
	}
	draft := &hold{Reservation: &cluster.Reservation{Job: j}}
	for _, spot := range found.Spots {
		draft.Tasks = append(draft.Tasks, j.At(spot))
	}
	if !h.leadsToStart(draft) {
		return nil
	}
	return found.Spots
}

// leadsToStart reports whether a hold's room will be free, or is free and of use.
func (h *Holds) leadsToStart(known *hold) bool {
	willBeFree := known.findTasksInTheWay()
	return willBeFree && (len(known.inTheWay) > 0 || place.FitsLater(h.cluster, known.Job, known.Spots()))
}

// NoteFailedTurn tells a queue's hold that a subqueue has had its turn in vain.
func (h *Holds) NoteFailedTurn(subqueue *pending.Subqueue, isWithinLimits bool) {
	j := subqueue.Job()
	known := h.in(j.Account)
	if known == nil {
		return
	}
	if !known.hasHadTurn && h.pending.SubqueueOf(known.Job) == subqueue {
		known.hasHadTurn = true
	}
	hasMore := known.Job != j || subqueue.Len() > 1 || policy.PlaceableTasks(j) > j.Class.Tasks
	if !known.hasBacklog && isWithinLimits && hasMore && h.finder.MisfitOf(j.Class) == place.NoMisfit {
		known.hasBacklog = true
	}
}
