package reserve

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// A hold has stalled when no open-ended task in its way has ended for a while. That while is the
// job's patience, or as long as the hold had taken to get so far, if that is longer.
const (
	firstPatience = 30 * time.Minute
	// Each stall makes the patience four times as long. After maxStalls, it has no end.
	maxStalls = 5
)

// longestKept bounds how long a hold keeps a guarantee, or a limit that has room for its job.
const longestKept = schema.Duration(24 * time.Hour)

func patienceAfter(stalls int) time.Duration { return firstPatience << (2 * stalls) }

func patienceOf(j *cluster.Job) schema.Patience {
	if j.Patience == nil {
		return schema.Patience{}
	}
	return *j.Patience
}

// beginWait starts the clock for a new hold.
func (h *Holds) beginWait(clock *policy.Clock, w *wait) {
	stalls := patienceOf(w.Job).Stalls
	h.cluster.SetPatience(w.Job, schema.Patience{
		Since: clock.Now, Until: clock.Now.Add(patienceAfter(stalls)), InTheWay: len(w.openEnded), Stalls: stalls, GaveUpOn: w.terms.gaveUpOn,
	})
}

// followProgress gives a hold more time when a task in its way has ended, and acts when its time is up.
func (h *Holds) followProgress(clock *policy.Clock, w *wait) {
	patience, stuck := patienceOf(w.Job), w.openEnded
	if len(stuck) != patience.InTheWay {
		if len(stuck) < patience.InTheWay || patience.InTheWay == 0 {
			patience.Until = clock.Now.Add(max(patienceAfter(patience.Stalls), clock.Now.Sub(patience.Since)))
		}
		patience.InTheWay = len(stuck)
		h.cluster.SetPatience(w.Job, patience)
	}
	if w.keepsGuarantee(clock.Now) {
		clock.HasReached(longestKept.After(patience.Since)) // That asks for a pass then.
	}
	// While the hold must wait for a time limit anyway, it loses nothing by waiting for the others too.
	if len(stuck) > 0 && w.knownUntil.IsZero() && patience.Stalls < maxStalls && clock.HasReached(patience.Until) {
		h.stall(clock, w, stuck)
	}
}

// stall gives up on the tasks in a hold's way, and on all that are older. The hold moves to where
// none of those run. If there is no such place and it keeps much room idle, it rests until there is.
func (h *Holds) stall(clock *policy.Clock, w *wait, stuck []*cluster.Attempt) {
	j, patience := w.Job, patienceOf(w.Job)
	patience.Stalls++
	patience.Until = clock.Now.Add(patienceAfter(patience.Stalls))
	h.cluster.SetPatience(j, patience)
	wary := termsOf(clock, j)
	for _, a := range stuck {
		wary.gaveUpOn = later(wary.gaveUpOn, a.Record().PlacedAt)
	}
	switch {
	case h.reserve(clock, j, wary, anyOther):
	case patience.Stalls > 1 && w.isWasteful():
		patience.GaveUpOn = wary.gaveUpOn
		h.cluster.SetPatience(j, patience)
		h.cluster.Release(w.Reservation)
	case patience.Stalls < maxStalls:
		clock.HasReached(patience.Until)
	}
}

// keepsGuarantee reports whether a hold keeps its job's part of their queue's guarantee. It does for a day
// at most. If that part is over half, it does only until it has stalled twice.
func (w *wait) keepsGuarantee(now time.Time) bool {
	j, patience := w.Job, patienceOf(w.Job)
	account := policy.NearestGuarantee(j)
	if account == nil || account.Outgrows(j.Class.Total) || !now.Before(longestKept.After(patience.Since)) {
		return false
	}
	return patience.Stalls < 2 || !account.Outgrows(j.Class.Total.Scaled(2))
}

// isWasteful reports whether the tasks in the way leave a quarter or more of what the job needs most idle.
func (w *wait) isWasteful() bool {
	total := w.Job.Class.Total
	axis := w.Job.Partition.Tree.DominantAxis(total)
	idle := total[axis]
	for _, a := range w.blockers {
		idle -= a.Need[axis]
	}
	return idle >= total[axis]/4
}
