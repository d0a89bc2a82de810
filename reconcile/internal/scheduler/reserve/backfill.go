package reserve

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// binding says whether holds keep one job out of their room and their part of a limit.
type binding struct {
	waits *waits
	job   *cluster.Job
	// limitAt is when the job's time limit would end if it started now, and endsAt when its policy.RunTime would.
	limitAt, endsAt time.Time
	// usesRights lets the job into the holds that it has a right to.
	usesRights bool
	// keepingGuarantee, if not nil, is a hold of its queue that leaves it no right by the guarantee.
	keepingGuarantee *wait
}

func (h *Holds) bindingOf(now time.Time, j *cluster.Job, usesRights bool) binding {
	b := binding{waits: h.waits.current(), job: j, endsAt: policy.RunTime(j).After(now), usesRights: usesRights}
	b.limitAt = later(b.endsAt, cmp.Or(j.TimeLimit, policy.Forever).After(now))
	if len(b.waits.all) == 0 {
		return b
	}
	for _, kind := range [...]allotmentKind{forGang, forOneTask} {
		if w := b.waits.byAllotment[allotment{account: j.Account, kind: kind}]; w != nil && b.keepingGuarantee == nil && b.leavesGuaranteeTo(now, w) {
			b.keepingGuarantee = w
		}
	}
	return b
}

// leavesGuaranteeTo reports whether the job would use the part of their queue's guarantee that a holder needs. If
// small jobs took that back as fast as it came free, a large one would always borrow, and always lose its room.
func (b binding) leavesGuaranteeTo(now time.Time, w *wait) bool {
	j, holder := b.job, w.Job
	if j.Spec.Priority > holder.Spec.Priority || j.Reservation == schema.Hold && !policy.IsLarger(holder, j) {
		return false
	}
	return !b.endsInTime(w) && w.keepsGuarantee(now) && policy.TakesGuarantee(j, holder)
}

// KeepingGuaranteeFrom returns the job whose hold keeps another from evicting by their queue's guarantee, or nil.
func (h *Holds) KeepingGuaranteeFrom(now time.Time, j *cluster.Job) *cluster.Job {
	if w := h.bindingOf(now, j, true).keepingGuarantee; w != nil {
		return w.Job
	}
	return nil
}

// binds is the one rule: a hold keeps out every other job, unless that ends before the room is
// needed, or has a right to it.
func (b binding) binds(w *wait) bool {
	return !w.Job.Is(b.job) && !b.endsInTime(w) && (!b.usesRights || !b.hasRightTo(w))
}

// endsInTime takes the guess that an open-ended job lasts a day only where the hold is sure to wait longer.
func (b binding) endsInTime(w *wait) bool {
	return !b.limitAt.After(w.neededAt) || !b.endsAt.After(w.knownUntil)
}

// heldLoad implements place.HeldLoad.
func (b binding) heldLoad(n *cluster.Node) *machine.Load { return b.waits.heldLoad(n, b.binds) }

// hasRightTo reports whether the job goes before a holder: by a reservation, by priority in their queue, as an older gang,
// for its past, or by its guarantee.
func (b binding) hasRightTo(w *wait) bool {
	j, holder := b.job, w.Job
	switch {
	case holder.Account == nil || holder.Partition != j.Partition:
		return false
	case policy.IsWelcomeBefore(j, w.Reservation):
		return true
	case holder.Account == j.Account && holder.Spec.Priority != j.Spec.Priority:
		return j.Spec.Priority > holder.Spec.Priority
	case isOlderGang(j, holder) || policy.IsBehindHolder(j, holder):
		return true
	case b.keepingGuarantee != nil || !policy.IsEntitled(j):
		return false
	case holder.Account != j.Account:
		return !policy.IsEntitled(holder) || policy.IsOwedBefore(j, holder)
	default:
		// A hold that does not keep the guarantee must not keep its own queue from taking that back. Once
		// only the queue's own tasks are in the way the hold binds again, so that it leads to a start.
		return w.awaitsOtherQueues && policy.TakesGuarantee(j, holder)
	}
}

// isOlderGang reports whether a job is a gang that is older than a holder, and has as many tasks and GPUs.
// Two gangs would otherwise each keep half of the room that would do for either.
func isOlderGang(j, holder *cluster.Job) bool {
	mine, theirs := j.Class, holder.Class
	return j.ID < holder.ID && mine.Tasks >= max(theirs.Tasks, 2) && mine.Total[vector.GPU] >= theirs.Total[vector.GPU] && !policy.IsOwedBefore(holder, j)
}

// mayHaveRights is false if the job has a right to no hold's room.
func (b binding) mayHaveRights() bool {
	j := b.job
	return j.Class.Tasks > 1 || j.Spec.Priority > b.waits.lowestPriority || b.keepingGuarantee == nil && policy.IsEntitled(j) ||
		j.Partition.Tree.Remembers && j.Class.Largest()[vector.GPU] >= b.waits.fewestGPUs || j.Partition.Calendar.IsInside(j.Spec.Queue)
}

// HeldFrom returns the room that a job must leave alone if it uses no right to another's hold.
// It must not be called during a trial. Its result may.
func (h *Holds) HeldFrom(now time.Time, j *cluster.Job) place.HeldLoad {
	return h.bindingOf(now, j, false).heldLoad
}

// BindingClaim says which holds a job's claim must stay clear of.
func (h *Holds) BindingClaim(now time.Time, j *cluster.Job) makeroom.Binding {
	b := h.bindingOf(now, j, true)
	return func(r *cluster.Reservation) bool { return b.binds(b.waits.byHold[r]) }
}

// KeepingLimitFrom returns the hold whose part of a limit a job would take, and the queue that has
// the limit, or nil. A job that has a hold itself leaves only an older job's part alone.
func (h *Holds) KeepingLimitFrom(now time.Time, j *cluster.Job) (*cluster.Reservation, *cluster.Queue) {
	shared := h.waits.current().byLimit[policy.OutermostLimit(j)]
	if shared == nil || !policy.IsNearLimit(j, shared.largest) {
		return nil, nil
	}
	b := h.bindingOf(now, j, true)
	for _, w := range shared.waits {
		if w.Job.Is(j) || j.Reservation == schema.Hold && j.ID < w.Job.ID {
			continue
		}
		// Running jobs are not counted by when they end, so a job may not backfill the last place among them.
		if q := policy.TakesLastPlace(j, w.Job); q != nil && !b.hasRightTo(w) {
			return w.Reservation, q
		}
		if q := policy.TakesLimit(h.cluster, j, w.Job); q != nil && b.binds(w) {
			return w.Reservation, q
		}
	}
	return nil, nil
}

// FindRoom finds spots in which a job can start now, or nil. It keeps clear of every hold if it can, and
// else takes the room of those that the job has a right to.
func (h *Holds) FindRoom(now time.Time, j *cluster.Job) []cluster.Spot {
	b := h.bindingOf(now, j, false)
	found := h.finder.Find(j, b.heldLoad)
	if found.Spots != nil {
		return found.Spots
	}
	if j.Reservation == schema.Hold && j.Reservations[0].Job == j {
		if own := j.Reservations[0].Spots(); len(own) > 0 && place.FitsNow(h.cluster, j, own, b.heldLoad) {
			return own
		}
	}
	if !found.HasMetHold || !b.mayHaveRights() {
		return nil
	}
	b.usesRights = true
	return h.finder.Find(j, b.heldLoad).Spots
}

// MayFindRoom is false if FindRoom would fail for a subqueue's floor, and so for all of its jobs. It
// goes by amounts, and takes about constant time. It heeds the conditions of the class where.
func (h *Holds) MayFindRoom(now time.Time, floor *cluster.Job, where *cluster.Class) bool {
	if !floor.Class.HasRoles() {
		return h.mayFindRoom(now, floor, floor.Class, where)
	}
	return !slices.ContainsFunc(floor.Class.Roles, func(role cluster.RoleClass) bool { return !h.mayFindRoom(now, floor, role.Class, role.Class) })
}

func (h *Holds) mayFindRoom(now time.Time, floor *cluster.Job, class, where *cluster.Class) bool {
	holds, missing, barred := h.waits.current().all, class.Tasks, floor.Barred()
	if slices.ContainsFunc(holds, func(w *wait) bool { return w.idle.MayFit(class.Need()) }) {
		missing -= h.bindingOf(now, floor, true).tasksInHolds(class, where)
	}
	switch {
	case missing <= 0:
		return true
	case h.vacancies.OfShape(class, barred) < missing:
		return false
	case floor.ID != 0 && !class.IsRole && len(holds) == 0: // For one real job, a search costs no more than a count.
		return true
	default:
		return h.vacancies.OfSize(class, where, barred) >= missing
	}
}

// tasksInHolds counts the tasks of a class that fit, at most, on the nodes of the holds that do not bind the job.
func (b binding) tasksInHolds(class, where *cluster.Class) (count int) {
	if b.job.Reservation != schema.Hold && b.endsAt.After(b.waits.lastNeededAt) && !b.mayHaveRights() {
		return 0
	}
	for _, w := range b.waits.all {
		if !w.idle.MayFit(class.Need()) || b.binds(w) {
			continue
		}
		for _, n := range w.nodes {
			if n.Free.Fits(class.Need()) && policy.BarsOn(where, n, policy.PoolBars|policy.FilterBars) == 0 {
				count += n.Free.Count(class.Need(), class.Tasks)
			}
			if count >= class.Tasks {
				return count
			}
		}
	}
	return count
}
