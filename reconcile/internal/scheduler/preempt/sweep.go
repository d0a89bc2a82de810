package preempt

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// sweep yields, in order, each claim that might now start or be given up. The cluster may change in between.
func (l *watchlist) sweep(yield func(*watched) bool) {
	l.open, l.nextOpen = l.nextOpen, nil
	l.catchUp()
	l.nextOpen = nil
	reviewed := l.claimsToScan()
	for w := after(*reviewed, nil); w != nil; w = after(*reviewed, w) {
		if !w.IsReleased && l.isTriggered(w) && !yield(w) {
			return
		}
		if w.IsReleased {
			l.remove(w)
			l.catchUp()
			reviewed = l.claimsToScan()
		}
	}
}

// after returns the first of some claims that comes after one, or nil. Each comes after nil.
func after(claims []*watched, last *watched) *watched {
	index := 0
	if last != nil {
		at, isThere := slices.BinarySearchFunc(claims, last, compareWatched)
		index = at
		if isThere {
			index++
		}
	}
	if index == len(claims) {
		return nil
	}
	return claims[index]
}

// claimsToScan returns all claims if what some group waits for may have come, and else those that are due.
func (l *watchlist) claimsToScan() *[]*watched {
	l.open = slices.DeleteFunc(l.open, func(n *cluster.Node) bool { return !l.hasRoomForSomeGroup(n) })
	if len(l.open) > 0 {
		return &l.all
	}
	for key, g := range l.groups {
		if key.waitsFor == aLimit && !overflowsNow(g.example, g.leastTotal) {
			return &l.all
		}
	}
	return &l.due
}

func (l *watchlist) hasRoomForSomeGroup(n *cluster.Node) bool {
	for key, g := range l.groups {
		if key.waitsFor == aNode && n.Free.Fits(g.least) {
			return true
		}
	}
	return false
}

func overflowsNow(j *cluster.Job, need vector.Vector) bool {
	_, overflows := policy.OverflowOf(j, need, vector.Now)
	return overflows
}

func (l *watchlist) isTriggered(w *watched) bool {
	class := w.Job.Class
	switch w.waitsFor {
	case aLimit:
		return !overflowsNow(w.Job, class.Total)
	case aNode:
		return slices.ContainsFunc(l.open, func(n *cluster.Node) bool { return n.Free.Fits(class.Need()) && policy.IsEligible(class, n) })
	default:
		return w.waitsFor == anything
	}
}

// catchUp notes the nodes and the jobs that have changed.
func (l *watchlist) catchUp() {
	c := l.cluster
	mayShunOthers := l.failures != c.Versions.Failures
	for n := range c.ChangedSince(l.seenAt) {
		l.nodeChanged(n)
		mayShunOthers = mayShunOthers || l.hasUserOnProbation(n)
	}
	l.seenAt, l.failures = c.Revision(), c.Versions.Failures
	if mayShunOthers {
		for _, w := range l.all {
			l.setTrigger(w, anything)
		}
	}
	for w, count := range l.gangs {
		if w.waitsFor == enoughSlots && count.isEnough() {
			l.setTrigger(w, anything)
		}
	}
	for _, j := range l.changedJobs {
		if j.Reservation != schema.Claim || !policy.MayKeepClaims(c, j) || policy.FullQueue(j) != nil {
			l.makeDue(j)
		}
	}
	l.changedJobs = l.changedJobs[:0]
}

func (l *watchlist) nodeChanged(n *cluster.Node) {
	for _, claim := range n.Claims {
		switch w := l.byClaim[claim]; {
		case claim.Job.Partition != l.partition:
		case w == nil:
			l.addNewClaims(claim.Job)
		case w.waitsFor == aNode || !stillFitsOn(claim, n) || policy.VetoOn(claim.Job, n) != policy.Veto{}:
			l.setTrigger(w, anything)
		}
	}
	for _, count := range l.gangs {
		count.update(n)
	}
	if n.Partition == l.partition && l.hasRoomForSomeGroup(n) {
		l.open = append(l.open, n)
		l.nextOpen = append(l.nextOpen, n)
	}
}

// hasUserOnProbation reports whether a node's tasks bear on which nodes some waiting claim's job shuns.
func (l *watchlist) hasUserOnProbation(n *cluster.Node) bool {
	for key := range l.groups {
		if n.Failures.StandingWith(key.user) == failures.OnProbation {
			return true
		}
	}
	return false
}

// addNewClaims relies on a job's newest claims being its last.
func (l *watchlist) addNewClaims(j *cluster.Job) {
	first := len(j.Reservations)
	for first > 0 && l.byClaim[j.Reservations[first-1]] == nil {
		first--
	}
	for _, claim := range j.Reservations[first:] {
		l.add(claim)
	}
}

// makeDue also reaches the job's claims that have been released, so that the sweep drops them.
func (l *watchlist) makeDue(j *cluster.Job) {
	index, _ := slices.BinarySearchFunc(l.all, j.ID, func(w *watched, id schema.JobID) int { return cmp.Compare(w.Job.ID, id) })
	for ; index < len(l.all) && l.all[index].Job.ID == j.ID; index++ {
		l.setTrigger(l.all[index], anything)
	}
}

// stillFitsOn reports whether the part of a claim that is on one node can still be met there.
func stillFitsOn(claim *cluster.Reservation, n *cluster.Node) bool {
	load := n.Loads[vector.Later].Clone()
	for _, task := range claim.Tasks {
		if task.Node != n {
			continue
		}
		load.Remove(task.Grant)
		if !n.Fits(task.Grant, load, n.ForeignPorts()) {
			return false
		}
		load.Add(task.Grant)
	}
	return true
}
