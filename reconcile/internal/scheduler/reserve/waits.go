package reserve

import (
	"math"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// waits is a cache of what each hold waits for. It follows the nodes and the limits that change.
type waits struct {
	cluster *cluster.Cluster
	// all are ordered by partition and job.
	all         []*wait
	byHold      map[*cluster.Reservation]*wait
	byAllotment map[allotment]*wait
	byLimit     map[*cluster.Queue]*sharedLimit
	// lastNeededAt is the latest neededAt of any, and lowestPriority the lowest of their jobs'.
	lastNeededAt   time.Time
	lowestPriority int
	// fewestGPUs is the least that the largest task of any has.
	fewestGPUs schema.Quantity
	seen       clusterVersion
}

type clusterVersion struct {
	inventory, shares, holds int
	revision                 cluster.Revision
}

// allotment is the right to one hold. A queue has one for a gang and one for a single task, and each of
// its users has one for a hold with no spots.
type allotment struct {
	account *cluster.Account
	kind    allotmentKind
	user    schema.UserName
}

type allotmentKind int

const (
	forOneTask allotmentKind = iota
	forGang
	forLimit
)

func allotmentOf(j *cluster.Job, hasSpots bool) allotment {
	switch {
	case !hasSpots:
		return allotment{j.Account, forLimit, j.Spec.User}
	case j.Class.Tasks > 1:
		return allotment{account: j.Account, kind: forGang}
	default:
		return allotment{account: j.Account, kind: forOneTask}
	}
}

// sharedLimit is the holds whose jobs have one policy.OutermostLimit.
type sharedLimit struct {
	waits []*wait
	// largest is the most that any of those jobs needs, on each axis.
	largest vector.Vector
	// version is the queue's, when the waits last followed it.
	version int
}

// current brings all up to date. No trial may be under way.
func (x *waits) current() *waits {
	c := x.cluster
	version := clusterVersion{c.Versions.Inventory, c.Versions.Shares, c.HoldChanges, c.Revision()}
	if x.byHold != nil && x.seen == version {
		return x
	}
	if x.seen.inventory != version.inventory || x.seen.shares != version.shares || c.CacheLimit == cluster.NoCaches {
		x.byHold = nil
	}
	x.followNodes()
	if x.byHold == nil || x.seen.holds != version.holds {
		x.followHolds()
	}
	x.followLimits()
	x.lastNeededAt, x.lowestPriority, x.fewestGPUs = time.Time{}, math.MaxInt, vector.Unlimited
	for _, w := range x.all {
		w.sumUp()
		x.lastNeededAt = later(x.lastNeededAt, w.neededAt)
		x.lowestPriority = min(x.lowestPriority, w.Job.Spec.Priority)
		x.fewestGPUs = min(x.fewestGPUs, w.Job.Class.Largest()[vector.GPU])
	}
	x.seen = version
	return x
}

func (x *waits) followNodes() {
	if len(x.byHold) == 0 {
		return
	}
	for n := range x.cluster.ChangedSince(x.seen.revision) {
		for _, r := range n.Holds {
			if w := x.byHold[r]; w != nil {
				w.lookAtNode(n)
			}
		}
	}
}

// followHolds drops the holds that have been given up, and adds the new ones.
func (x *waits) followHolds() {
	c, known := x.cluster, x.byHold
	x.all = nil
	x.byHold = map[*cluster.Reservation]*wait{}
	x.byAllotment = map[allotment]*wait{}
	x.byLimit = map[*cluster.Queue]*sharedLimit{}
	for _, p := range c.Partitions {
		for _, r := range c.Reservations(p, schema.Hold) {
			w := known[r]
			if w == nil {
				w = newWait(c, r, terms{gaveUpOn: patienceOf(r.Job).GaveUpOn})
			}
			x.add(w)
		}
	}
}

func (x *waits) add(w *wait) {
	x.all = append(x.all, w)
	x.byHold[w.Reservation] = w
	x.byAllotment[allotmentOf(w.Job, len(w.Tasks) > 0)] = w
	q := policy.OutermostLimit(w.Job)
	if q == nil {
		return
	}
	if x.byLimit[q] == nil {
		x.byLimit[q] = &sharedLimit{largest: x.cluster.Axes.Zero(), version: -1}
	}
	shared := x.byLimit[q]
	shared.waits = append(shared.waits, w)
	for axis, quantity := range w.Job.Class.Total {
		shared.largest[axis] = max(shared.largest[axis], quantity)
	}
}

func (x *waits) followLimits() {
	for q, shared := range x.byLimit {
		if shared.version == q.Version {
			continue
		}
		shared.version = q.Version
		for _, w := range shared.waits {
			w.lookAtLimits(x.cluster)
		}
	}
}

// heldLoad returns what a node will carry once those of its holds that bind are met, or nil if none does.
func (x *waits) heldLoad(n *cluster.Node, binds func(*wait) bool) (load *machine.Load) {
	var gone []*cluster.Attempt
	for _, r := range n.Holds {
		w := x.byHold[r]
		if !binds(w) {
			continue
		}
		if load == nil {
			load = n.Loads[vector.Later].Clone()
		}
		for _, grant := range w.onNode[n].grants {
			load.Add(grant)
		}
		for _, a := range w.onNode[n].blockers {
			if !slices.Contains(gone, a) {
				load.Remove(a.Grant)
				gone = append(gone, a)
			}
		}
	}
	return load
}

// unheldRoom returns what is free on a node for a job that every hold binds.
func (x *waits) unheldRoom(n *cluster.Node) *machine.Room {
	if len(n.Holds) == 0 {
		return &n.Free
	}
	load := x.heldLoad(n, func(*wait) bool { return true })
	load.Widen(n.Busy)
	return new(n.Room(load))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
