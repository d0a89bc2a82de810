package reserve

import (
	"math"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// Outlook is when the other jobs' holds expect their room, before a running job is changed. The change
// is then held to the rule of backfill: what is newly in a hold's way must end before the room is needed.
type Outlook struct {
	holds    *Holds
	job      schema.JobID
	expected map[schema.JobID]expectation
	// ends has the EndRank of each of the job's attempts, by position.
	ends map[int]int64
}

// expectation is what one hold expects.
type expectation struct {
	neededAt time.Time
	// freeAt is the highest EndRank in its way, or the highest of all if it cannot lead to a start.
	freeAt int64
	// inTheWay has the positions of the changing job's tasks that it waits for.
	inTheWay map[int]bool
}

// OutlookFor takes note of the holds, before a job is changed.
func (h *Holds) OutlookFor(j *cluster.Job) Outlook {
	o := Outlook{holds: h, job: j.ID, expected: map[schema.JobID]expectation{}, ends: map[int]int64{}}
	for position, a := range j.Attempts {
		o.ends[position] = a.EndRank
	}
	for _, w := range h.waits.current().all {
		o.expected[w.Job.ID] = expectationOf(w, j.ID)
	}
	return o
}

func expectationOf(w *wait, changing schema.JobID) expectation {
	p := expectation{neededAt: w.neededAt, inTheWay: map[int]bool{}}
	for _, a := range w.blockers {
		p.freeAt = max(p.freeAt, a.EndRank)
		if a.JobID == changing {
			p.inTheWay[a.Index] = true
		}
	}
	if w.isHopeless || policy.FullQueue(w.Job) != nil {
		p.freeAt = math.MaxInt64
	}
	return p
}

// Delayed returns the oldest job whose hold the change has set back, or nil, and when that needs its room, if it knows.
func (o Outlook) Delayed(isMoved bool) (holder *cluster.Job, neededAt time.Time) {
	attempts := o.holds.cluster.Jobs[o.job].Attempts
	for _, w := range o.holds.waits.current().all {
		before, after := o.expected[w.Job.ID], expectationOf(w, o.job)
		isDelayed := after.freeAt > before.freeAt
		for position := range after.inTheWay {
			a := attempts[position]
			isNew := a.EndRank > o.ends[position] || isMoved && !before.inTheWay[position]
			endsInTime := a.TimeLimit != nil && !a.TimeLimit.At.After(before.neededAt)
			isDelayed = isDelayed || isNew && !endsInTime
		}
		if isDelayed && w.Job.ID != o.job && (holder == nil || w.Job.ID < holder.ID) {
			holder, neededAt = w.Job, before.neededAt
		}
	}
	return holder, neededAt
}
