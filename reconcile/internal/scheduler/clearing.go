package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// clearing plans a job's next placement in room that other tasks would have to leave, for an
// eviction or for a hold. It works on the Later counts, and leaves all as it was.
type clearing struct {
	*Scheduler
	now   time.Time
	job   *job
	terms terms
	// binding is the holds that the placement must stay clear of. It is settled beforehand,
	// since it depends on the counts that a clearing plays with.
	binding []*reservation
	// obstacles caches what stands on each node, in the order in which it goes.
	obstacles map[*node][]*obstacle
	known     map[obstacleKey]*obstacle
	// cleared and places are the plan so far, and are counted as such.
	cleared []*obstacle
	places  []*occupant
	// lack and ranked are bound's buffers.
	lack   vector.Vector
	ranked []rankedNeed
}

// terms say which tasks may be cleared away.
type terms interface {
	// rank says whether a running task may go at all, and how soon. A gang's tasks rank alike.
	rank(a *attempt) (rank, bool)
	// allows says whether so much of a job may go next, after what is cleared already.
	// Clearing more never makes it allow more.
	allows(j *job, need vector.Vector) bool
	// objection returns nil if the plan, with its places counted, is within its limits. Else it
	// returns the test of whether an obstacle's going would help. One that is back does not count.
	objection(cleared []*obstacle) func(*obstacle) bool
	// clearsNeighbours says whether a task may be cleared for a rule, and not only for its room.
	clearsNeighbours() bool
	// key is equal for terms whose rank and allows say the same of every task.
	key() termsKey
	// ripensAt is the first time at which a task may go that rank has refused, or zero.
	ripensAt() time.Time
}

// rank is lower for an obstacle that goes sooner.
type rank [3]int64

// obstacle is running tasks that can only go together: one task, or a gang.
type obstacle struct {
	key      obstacleKey
	attempts []*attempt
	need     vector.Vector
	rank     rank
	gone     bool
}

type obstacleKey struct {
	job  *job
	task int
}

func compareObstacles(a, b *obstacle) int {
	return cmp.Or(slices.Compare(a.rank[:], b.rank[:]), cmp.Compare(b.attempts[0].jobID, a.attempts[0].jobID), cmp.Compare(b.key.task, a.key.task))
}

// plan is a placement, and what must go for it.
type plan struct {
	spots   []spot
	cleared []*obstacle
	cost    cost
}

func (s *Scheduler) newClearing(now time.Time, j *job, terms terms, binds func(*reservation) bool) *clearing {
	return &clearing{
		Scheduler: s, now: now, job: j, terms: terms, lack: s.axes.Zero(), obstacles: make(map[*node][]*obstacle), known: make(map[obstacleKey]*obstacle),
		binding: slices.DeleteFunc(s.reservations(j.partition, schema.Hold), func(hold *reservation) bool { return !binds(hold) }),
	}
}

// best returns the cheapest plan of any domain, or nil.
func (c *clearing) best() *plan {
	known := c.prospects()
	var best *plan
	for _, key := range slices.Sorted(maps.Keys(known.domains)) {
		if found := c.planIn(known, key); found != nil && (best == nil || found.cost.compare(&best.cost) < 0) {
			best = found
		}
	}
	return best
}

func (c *clearing) planIn(known *prospects, key domain) *plan {
	defer c.undo()
	if !c.placeAll(known, key) || !c.meetLimits() {
		return nil
	}
	c.spare()
	if !c.addMasterPort() {
		return nil
	}
	found := &plan{cleared: slices.Clone(c.cleared), cost: c.costOf(c.cleared)}
	for _, place := range c.places {
		found.spots = append(found.spots, place.spot)
		found.cost.misses += c.job.shape.filter.misses(place.node)
		c.count(place, vector.OnlyLater.Undone())
	}
	// Rules about neighbours must also hold in the order in which the tasks have ended up.
	if c.places = nil; !c.fitsLater(c.job, found.spots) {
		return nil
	}
	return found
}

func (c *clearing) undo() {
	for _, place := range c.places {
		c.count(place, vector.OnlyLater.Undone())
	}
	c.putBack(c.cleared)
	c.places, c.cleared = nil, nil
}

func (c *clearing) setGone(o *obstacle, gone bool) {
	o.gone = gone
	for _, a := range o.attempts {
		c.count(&a.occupant, vector.OnlyLater.Counted(!gone))
	}
}

func (c *clearing) allows(o *obstacle) bool { return c.terms.allows(o.key.job, o.need) }

func (c *clearing) clear(o *obstacle) {
	c.setGone(o, true)
	c.cleared = append(c.cleared, o)
}

// placeAll gives each task in turn the node where the least must go. A node is queued
// under a cost that may be too low, and its true cost is worked out before it is taken.
func (c *clearing) placeAll(known *prospects, key domain) bool {
	sh, waiting := c.job.shape, known.domains[key]
	options, queue := make(map[*node]*option), heap.Heap[*option]{}
	review := func(n *node) *option {
		if options[n] == nil {
			options[n] = &option{node: n}
		}
		o := options[n]
		if c.evaluate(o) {
			queue.Put(o)
		} else {
			queue.Remove(o)
		}
		return o
	}
	for len(c.places) < sh.tasks {
		if next := bestProspect(waiting); next != nil && (queue.Len() == 0 || next.Before(queue.Top())) {
			waiting.Remove(next)
			defer waiting.Put(next)
			review(next.node)
			continue
		}
		if queue.Len() == 0 {
			return false
		}
		next := review(queue.Top().node)
		if rival := bestProspect(waiting); !next.Queued() || queue.Top() != next || rival != nil && rival.Before(next) {
			continue
		}
		going := next.going
		for _, o := range going {
			c.clear(o)
		}
		if c.place(next.node, &sh.request); len(c.places) == sh.tasks {
			break
		}
		for _, o := range going {
			for _, a := range o.attempts {
				if n := a.node; n.partition == c.job.partition && sh.couldUse(n) && sh.domainOf(n, known.scopes) == key {
					review(n)
				}
			}
		}
	}
	return true
}

// place adds a task to the plan, on a node that takes it.
func (c *clearing) place(n *node, request *machine.Request) {
	load, room := c.view(n)
	place := c.job.at(spot{n, n.Choose(request, load, &room, n.strangers())})
	c.count(place, vector.OnlyLater)
	c.places = append(c.places, place)
}

// view returns what stays on a node under the plan so far, with the holds that bind the job.
func (c *clearing) view(n *node) (*machine.Load, machine.Room) {
	load := &n.loads[vector.Later]
	for _, hold := range n.holds {
		if slices.Contains(c.binding, hold) {
			load = load.Clone()
			hold.addTo(load, n)
		}
	}
	return load, n.Room(load)
}

func (c *clearing) takes(n *node, request *machine.Request) bool {
	load, room := c.view(n)
	return room.Holds(request.Need) && (request.IsPlain() || n.Choose(request, load, &room, n.strangers()) != nil) &&
		c.welcomes(c.job, n, vector.Later)
}

// obstaclesOn returns what may go from a node, in order.
func (c *clearing) obstaclesOn(n *node) []*obstacle {
	if list, cached := c.obstacles[n]; cached {
		return list
	}
	var list []*obstacle
	for _, a := range n.attempts {
		if a.job == c.job || a.isStopping() {
			continue
		}
		if rank, mayGo := c.terms.rank(a); mayGo {
			list = append(list, c.obstacleOf(a, rank))
		}
	}
	slices.SortFunc(list, compareObstacles)
	c.obstacles[n] = slices.Compact(list)
	return c.obstacles[n]
}

func (c *clearing) obstacleOf(a *attempt, rank rank) *obstacle {
	key, isGang := obstacleKey{a.job, a.index}, a.isInGang()
	if isGang {
		key.task = 0
	}
	if c.known[key] == nil {
		o := &obstacle{key: key, attempts: a.together(), need: a.need, rank: rank}
		if isGang {
			o.need = a.need.Scaled(len(o.attempts))
		}
		c.known[key] = o
	}
	return c.known[key]
}

// meetLimits clears tasks anywhere in the partition, until the plan is within its limits.
func (c *clearing) meetLimits() bool {
	var all []*obstacle
	for helps := c.terms.objection(c.cleared); helps != nil; helps = c.terms.objection(c.cleared) {
		if all == nil {
			for _, n := range c.job.partition.nodes {
				all = append(all, c.obstaclesOn(n)...)
			}
			slices.SortFunc(all, compareObstacles)
		}
		index := slices.IndexFunc(all, func(o *obstacle) bool { return !o.gone && helps(o) && c.allows(o) })
		if index < 0 {
			return false
		}
		c.clear(all[index])
	}
	return true
}

// addMasterPort makes the first task whose node has one more port the gang's task 0.
func (c *clearing) addMasterPort() bool {
	sh := c.job.shape
	if sh.tasks == 1 {
		return true
	}
	for index, place := range c.places {
		load, _ := c.view(place.node)
		if grant := place.node.WithMasterPort(place.grant, load, place.node.strangers()); grant != nil {
			c.occupy(place, vector.OnlyLater.Undone())
			place.grant = grant
			c.occupy(place, vector.OnlyLater)
			c.places[0], c.places[index] = place, c.places[0]
			return true
		}
	}
	return false
}
