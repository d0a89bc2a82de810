package preempt

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// watchlist says which of a partition's claims must be judged again. Most wait for one thing, and
// would be judged as before until that comes.
type watchlist struct {
	cluster   *cluster.Cluster
	partition *cluster.Partition
	// It holds while the inventory and the capacity stay as they were.
	inventory, shares int
	// validUntil is when a window comes within reach of a claim's job, or zero.
	validUntil time.Time
	// seenAt, failures and changedJobs say what it has yet to catch up with.
	seenAt      cluster.Revision
	failures    int
	changedJobs []*cluster.Job

	byClaim map[*cluster.Reservation]*watched
	// all is in the order of review, and due is those of them that wait for anything.
	all, due []*watched
	// serial is that of the newest claim.
	serial int
	groups map[groupKey]*group
	// gangs holds the slots of the gangs that would cost too much to judge each time.
	gangs map[*watched]*slotCount
	// open is the changed nodes that may have room for a claim of this sweep, and nextOpen for one of the next.
	open, nextOpen []*cluster.Node
}

// trigger is what a claim waits for, besides a change of its job or of its own nodes.
type trigger int

const (
	// anything has the claim judged in the next sweep.
	anything trigger = iota
	// aLimit is room under the limits of its queue and its user.
	aLimit
	// aNode is room for a task on a node that changes.
	aNode
	// enoughSlots is room for all of a gang's tasks.
	enoughSlots
)

// watched is a claim on a watchlist.
type watched struct {
	*cluster.Reservation
	serial   int
	waitsFor trigger
}

func compareWatched(a, b *watched) int {
	return cmp.Or(cluster.CompareIDs(a.Job, b.Job), cmp.Compare(a.serial, b.serial))
}

// group stands for claims that wait alike, so that one test rules them all out.
type group struct {
	example *cluster.Job
	claims  int
	// least is no more than a task of any of them needs, and leastTotal than a placement.
	least, leastTotal vector.Vector
}

type groupKey struct {
	waitsFor trigger
	account  *cluster.Account
	user     schema.UserName
	gpus     schema.Quantity
}

func (w *watched) groupKey() groupKey {
	return groupKey{w.waitsFor, w.Job.Account, w.Job.Spec.User, w.Job.Class.Total[vector.GPU]}
}

func newWatchlist(c *cluster.Cluster, partition *cluster.Partition, claims []*cluster.Reservation) *watchlist {
	l := &watchlist{
		cluster: c, partition: partition, inventory: c.Versions.Inventory, shares: c.Versions.Shares,
		seenAt: c.Revision(), failures: c.Versions.Failures,
		byClaim: map[*cluster.Reservation]*watched{}, groups: map[groupKey]*group{}, gangs: map[*watched]*slotCount{},
	}
	for _, claim := range claims {
		l.add(claim)
	}
	return l
}

func (l *watchlist) isOutdated() bool {
	c := l.cluster
	hasExpired := !l.validUntil.IsZero() && !l.validUntil.After(c.Calendar.Now)
	return hasExpired || l.inventory != c.Versions.Inventory || l.shares != c.Versions.Shares || c.CacheLimit == cluster.NoCaches
}

func (l *watchlist) add(claim *cluster.Reservation) {
	l.serial++
	w := &watched{Reservation: claim, serial: l.serial}
	l.byClaim[claim] = w
	l.all = sorted.Insert(l.all, w, compareWatched)
	l.join(w)
}

func (l *watchlist) remove(w *watched) {
	l.leave(w)
	l.all = sorted.Remove(l.all, w, compareWatched)
	delete(l.byClaim, w.Reservation)
	delete(l.gangs, w)
}

func (l *watchlist) setTrigger(w *watched, waitsFor trigger) {
	if w.waitsFor != waitsFor {
		l.leave(w)
		w.waitsFor = waitsFor
		l.join(w)
	}
}

// join adds a claim to those that wait for the same, and leave takes it out.
func (l *watchlist) join(w *watched) {
	if w.waitsFor == anything {
		l.due = sorted.Insert(l.due, w, compareWatched)
		return
	}
	class, g := w.Job.Class, l.groups[w.groupKey()]
	if g == nil {
		g = &group{example: w.Job, least: slices.Clone(class.Need()), leastTotal: slices.Clone(class.Total)}
		l.groups[w.groupKey()] = g
	}
	g.claims++
	for axis := range g.least {
		g.least[axis] = min(g.least[axis], class.Need()[axis])
		g.leastTotal[axis] = min(g.leastTotal[axis], class.Total[axis])
	}
}

func (l *watchlist) leave(w *watched) {
	if w.waitsFor == anything {
		l.due = sorted.Remove(l.due, w, compareWatched)
		return
	}
	g := l.groups[w.groupKey()]
	g.claims--
	if g.claims == 0 {
		delete(l.groups, w.groupKey())
	}
}

// putOff follows the judging of a claim that neither starts nor is given up.
func (l *watchlist) putOff(w *watched, waitsFor trigger) {
	l.seenAt = l.cluster.Revision() // Judging has marked nodes as changed, and left them as they were.
	nextReach, isInReach := policy.NextReach(w.Reservation)
	l.validUntil = cluster.Sooner(l.validUntil, nextReach)
	switch {
	case l.cluster.CacheLimit == cluster.NoCaches || !standsAlone(w.Job) || isInReach:
		waitsFor = anything
	case waitsFor == aNode && len(w.Tasks) >= largeGang || waitsFor == anything && len(w.Tasks) > 1:
		if l.gangs[w] == nil {
			l.gangs[w] = countSlots(w.Reservation)
		}
		if !l.gangs[w].isEnough() {
			waitsFor = enoughSlots
		}
	}
	l.setTrigger(w, waitsFor)
}

// standsAlone reports whether a job's claims stand whatever starts or ends on other nodes.
func standsAlone(j *cluster.Job) bool {
	for class := range j.Class.Parts() {
		for _, rule := range class.Rules {
			if isWithinGang := class.IsInGang() && rule.CountsOnlyOwn(); !isWithinGang && !rule.IsLocal() {
				return false
			}
		}
	}
	return j.Queue.Nearest(func(q *cluster.Queue) bool { return q.SoftUserLimit && q.PerUser != nil }) == nil
}
