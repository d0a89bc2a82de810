package reserve

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// wait is what one hold waits for. It follows from the cluster's state, so none of it is stored.
type wait struct {
	*cluster.Reservation
	terms terms
	// nodes are those of its spots, by name.
	nodes  []*cluster.Node
	onNode map[*cluster.Node]*nodeWait
	// hasSuited says that its spots, as they are, have been found to be ones that the job may have.
	hasSuited bool
	// underLimits lists the tasks that must end before the job is within its limits.
	underLimits []*cluster.Attempt
	// staysOverLimit says that they are not enough.
	staysOverLimit bool
	// limitVersions are those of the limits that underLimits was found for.
	limitVersions []int

	// isSummedUp is false if those above have changed since sumUp.
	isSummedUp bool
	// The rest sums up those above. blockers are the tasks in the way, each once.
	blockers []*cluster.Attempt
	// openEnded are those of them that could run for any time.
	openEnded []*cluster.Attempt
	// neededAt is when the last of their time limits ends, without those of open-ended tasks that the
	// hold has let in. It is zero if none has one.
	neededAt time.Time
	// knownUntil is the same for the tasks that were there first and are not open-ended.
	knownUntil time.Time
	// isHopeless says that the job could not start in the hold even when they have ended.
	isHopeless bool
	// awaitsOtherQueues says that a blocker is of another queue than the job.
	awaitsOtherQueues bool
	// idle is the most that is free on any of the nodes.
	idle machine.Outline
}

// nodeWait is what a hold waits for on one node.
type nodeWait struct {
	grants     []*machine.Grant
	blockers   []*cluster.Attempt
	isHopeless bool
}

func newWait(c *cluster.Cluster, r *cluster.Reservation, t terms) *wait {
	w := &wait{Reservation: r, terms: t, nodes: r.Nodes(), onNode: map[*cluster.Node]*nodeWait{}}
	for _, task := range r.Tasks {
		if w.onNode[task.Node] == nil {
			w.onNode[task.Node] = &nodeWait{}
		}
		w.onNode[task.Node].grants = append(w.onNode[task.Node].grants, task.Grant)
	}
	for _, n := range w.nodes {
		w.lookAtNode(n)
	}
	w.lookAtLimits(c)
	w.sumUp()
	return w
}

// draftWait returns what a hold in some spots would wait for.
func draftWait(c *cluster.Cluster, j *cluster.Job, t terms, spots []cluster.Spot) *wait {
	draft := &cluster.Reservation{Job: j}
	for _, spot := range spots {
		draft.Tasks = append(draft.Tasks, j.At(spot))
	}
	return newWait(c, draft, t)
}

// leadsToStart reports whether the hold's room will be free, or is free and of use. One with no spots
// is of use only while a limit is in the way.
func (w *wait) leadsToStart(c *cluster.Cluster) bool {
	if w.isHopeless || len(w.blockers) > 0 {
		return !w.isHopeless
	}
	return len(w.Tasks) > 0 && place.FitsLater(c, w.Job, w.Spots())
}

// stillSuits asks again only if one of its nodes has changed, or failures on any or a window could change the answer.
func (w *wait) stillSuits(clock *policy.Clock, c *cluster.Cluster) bool {
	isInReach := false
	if !c.Calendar.IsEmpty() {
		var next time.Time
		next, isInReach = policy.NextReach(w.Reservation)
		clock.Wake = cluster.Sooner(clock.Wake, next)
	}
	if !w.hasSuited || policy.MayShun(c, w.Job) || isInReach {
		w.hasSuited = place.StillSuits(w.Reservation)
	}
	return w.hasSuited
}

func (w *wait) mayEnd(a *cluster.Attempt) bool {
	return !a.Job.Is(w.Job) && !a.IsStopping && w.terms.countsOn(a)
}

// compareEnds goes by time limits, and then puts younger tasks first. It does not depend on the time.
func compareEnds(a, b *cluster.Attempt) int {
	if a.EndRank != b.EndRank {
		return cmp.Compare(a.EndRank, b.EndRank)
	}
	return cmp.Or(b.Record().PlacedAt.Compare(a.Record().PlacedAt), cluster.CompareAttempts(a, b))
}

// lookAtNode finds tasks that end as soon as possible, and none of which can stay.
func (w *wait) lookAtNode(n *cluster.Node) {
	here := w.onNode[n]
	here.blockers, here.isHopeless = nil, false
	w.isSummedUp, w.hasSuited = false, false
	load, busy := n.Loads[vector.Later].Clone(), n.ForeignPorts()
	fits := func() bool {
		for _, grant := range here.grants {
			if !n.Fits(grant, load, busy) {
				return false
			}
			load.Add(grant)
			defer load.Remove(grant)
		}
		return true
	}
	ending := slices.DeleteFunc(slices.Clone(n.Attempts), func(a *cluster.Attempt) bool { return !w.mayEnd(a) })
	slices.SortFunc(ending, compareEnds)
	gone := 0
	for ; !fits(); gone++ {
		if gone == len(ending) {
			here.isHopeless = true
			return
		}
		load.Remove(ending[gone].Grant)
	}
	for _, a := range slices.Backward(ending[:gone]) {
		load.Add(a.Grant)
		if !fits() {
			load.Remove(a.Grant)
			here.blockers = append(here.blockers, a)
		}
	}
}

// lookAtLimits finds, for each limit that is in the way, the tasks under it that end soonest.
func (w *wait) lookAtLimits(c *cluster.Cluster) {
	if w.Job.Account == nil {
		return
	}
	overflows := slices.Collect(policy.Overflows(w.Job, w.Job.Class.Total, vector.Later))
	var versions []int
	for _, over := range overflows {
		versions = append(versions, over.Version(c))
	}
	if slices.Equal(versions, w.limitVersions) {
		return
	}
	w.underLimits, w.staysOverLimit, w.limitVersions = nil, false, versions
	w.isSummedUp = false
	for _, over := range overflows {
		ending := slices.DeleteFunc(over.Attempts(c), func(a *cluster.Attempt) bool { return !w.mayEnd(a) })
		slices.SortFunc(ending, compareEnds)
		excess := over.Excess
		for ; excess > 0 && len(ending) > 0; ending = ending[1:] {
			excess -= ending[0].Need[over.Axis]
			w.underLimits = append(w.underLimits, ending[0])
		}
		w.staysOverLimit = w.staysOverLimit || excess > 0
	}
}

func (w *wait) sumUp() {
	if w.isSummedUp {
		return
	}
	w.isSummedUp = true
	w.blockers = slices.Clone(w.underLimits)
	w.isHopeless = w.staysOverLimit
	w.idle = machine.Outline{}
	for n, here := range w.onNode {
		w.blockers = append(w.blockers, here.blockers...)
		w.isHopeless = w.isHopeless || here.isHopeless
		for axis, free := range n.Free.Outline() {
			w.idle[axis] = max(w.idle[axis], free)
		}
	}
	if len(w.underLimits) > 0 {
		slices.SortFunc(w.blockers, cluster.CompareAttempts)
		w.blockers = slices.Compact(w.blockers)
	}
	w.neededAt, w.knownUntil = time.Time{}, time.Time{}
	w.awaitsOtherQueues, w.openEnded = false, nil
	since := patienceOf(w.Job).Since
	for _, a := range w.blockers {
		isOpen, wasThereFirst := isOpenEnded(a), a.Record().PlacedAt.Before(since)
		if isOpen {
			w.openEnded = append(w.openEnded, a)
		}
		if a.TimeLimit != nil && (!isOpen || wasThereFirst) {
			w.neededAt = later(w.neededAt, a.TimeLimit.At)
		}
		if !isOpen && wasThereFirst {
			w.knownUntil = later(w.knownUntil, a.TimeLimit.At)
		}
		w.awaitsOtherQueues = w.awaitsOtherQueues || a.Settings.Queue != w.Job.Queue
	}
}
