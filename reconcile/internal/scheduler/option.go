package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// option is what one more task on a node would cost a clearing.
type option struct {
	heap.Slot
	node *node
	// changedAt is set in a prospect, and is the node's at the time.
	changedAt int
	going     []*obstacle
	cost      cost
	// packing tells apart the nodes on which nothing must go.
	packing packing.Cost
}

// cost is first the rank of the last obstacle to go, then the size of them all, and then the
// prefer conditions that are not met.
type cost struct {
	last   rank
	size   float64
	misses int
}

func (c *cost) compare(other *cost) int {
	return cmp.Or(slices.Compare(c.last[:], other.last[:]), cmp.Compare(c.size, other.size), cmp.Compare(c.misses, other.misses))
}

// Before implements heap.Item.
func (o *option) Before(other *option) bool {
	return cmp.Or(o.cost.compare(&other.cost), o.packing.Compare(&other.packing), compareNodes(o.node, other.node)) < 0
}

func (c *clearing) costOf(going []*obstacle) cost {
	if len(going) == 0 {
		return cost{last: rank{math.MinInt64}}
	}
	need := c.axes.Zero()
	for _, o := range going {
		need.Add(o.need, 1)
	}
	return cost{last: slices.MaxFunc(going, compareObstacles).rank, size: c.job.partition.tree.Share(need)}
}

// evaluate clears a node's obstacles until a task fits, and then puts back each one that need
// not go. It reports whether the task fits at all.
func (c *clearing) evaluate(result *option) bool {
	n, request := result.node, &c.job.shape.request
	going, fits := []*obstacle(nil), c.takes(n, request)
	if !fits {
		going, fits = c.sweep(n, c.obstaclesOn(n), nil)
	}
	if !fits && len(going) > 0 && slices.ContainsFunc(c.obstaclesOn(n), func(o *obstacle) bool { return !o.gone && !c.allows(o) }) {
		c.putBack(going)
		going, fits = c.sweepMost(n)
	}
	for index := len(going) - 2; fits && index >= 0; index-- {
		if c.setGone(going[index], false); c.takes(n, request) {
			going = slices.Delete(going, index, index+1)
		} else {
			c.setGone(going[index], true)
		}
	}
	if fits {
		_, room := c.view(n)
		result.going, result.cost = going, c.costOf(going)
		result.cost.misses, result.packing = c.job.shape.filter.misses(n), packing.Cost{}
		if len(going) == 0 {
			result.packing = c.mix.demands.Rank(request, new(c.mix.site(n, room)))
		}
	}
	c.putBack(going)
	return fits
}

func (c *clearing) putBack(going []*obstacle) {
	for _, o := range going {
		c.setGone(o, false)
	}
}

// sweep clears obstacles in order until a task fits. It passes over one whose going would
// keep the last of its queue, if that has one, from going.
func (c *clearing) sweep(n *node, obstacles []*obstacle, last map[*queue]*obstacle) (going []*obstacle, fits bool) {
	for _, o := range obstacles {
		if o.gone || !c.allows(o) || !c.relieves(o, n) {
			continue
		}
		c.setGone(o, true)
		if final := last[o.key.job.queue]; final != nil && final != o && !c.allows(final) {
			c.setGone(o, false)
			continue
		}
		if going = append(going, o); c.takes(n, &c.job.shape.request) {
			return going, true
		}
	}
	return going, false
}

// sweepMost takes as much as each queue can be asked for, whatever the ranks. A queue gives
// only while it is above its guarantee, so its largest obstacle must be its last.
func (c *clearing) sweepMost(n *node) (going []*obstacle, fits bool) {
	tree, others := c.job.partition.tree, slices.Clone(c.obstaclesOn(n))
	slices.SortStableFunc(others, func(a, b *obstacle) int { return cmp.Compare(tree.Share(b.need), tree.Share(a.need)) })
	var largest []*obstacle
	last := make(map[*queue]*obstacle)
	others = slices.DeleteFunc(others, func(o *obstacle) bool {
		isLargest := !o.gone && last[o.key.job.queue] == nil && c.allows(o)
		if isLargest {
			largest, last[o.key.job.queue] = append(largest, o), o
		}
		return isLargest
	})
	return c.sweep(n, append(others, largest...), last)
}

// relieves reports whether an obstacle has something that a task lacks on a node. Clearing one
// that does not would use up what its queue can be asked to give back.
func (c *clearing) relieves(o *obstacle, n *node) bool {
	if party := c.job.party; party != nil && o.key.job.party != nil && c.terms.clearsNeighbours() {
		objection, objects := c.census.Objection(party, n.Attributes, vector.Later)
		if objects && objection.Crowded && (objection.Of == o.key.job.ID || slices.Contains(o.key.job.party.Tags, objection.Rule.Tag)) {
			return true
		}
	}
	load, room := c.view(n)
	return slices.ContainsFunc(o.attempts, func(a *attempt) bool {
		return a.node == n && n.Relieves(a.grant, &c.job.shape.request, load, &room)
	})
}

// spare puts back every obstacle that the whole plan can do without, the last to go first.
func (c *clearing) spare() {
	slices.SortFunc(c.cleared, compareObstacles)
	for spared := true; spared; {
		spared = false
		vacated := c.vacated()
		for index := len(c.cleared) - 1; index >= 0; index-- {
			o := c.cleared[index]
			if c.setGone(o, false); c.terms.objection(c.cleared) == nil && c.moveAside(o, vacated) {
				c.cleared, spared = slices.Delete(c.cleared, index, index+1), true
			} else {
				c.setGone(o, true)
			}
		}
	}
}

// moveAside places anew the tasks that an obstacle which is back may be in the way of: on
// their own nodes, or on vacated ones. If that fails, it changes nothing.
func (c *clearing) moveAside(back *obstacle, vacated []*node) bool {
	before, sh := c.places, c.job.shape
	// A task that comes back can break a rule about neighbours from another node.
	isNeighbour := c.job.party != nil && back.key.job.party != nil
	kept, displaced := make([]*occupant, 0, len(before)), []*occupant(nil)
	for _, place := range before {
		if isNeighbour || slices.ContainsFunc(back.attempts, func(a *attempt) bool { return a.node == place.node }) {
			displaced = append(displaced, place)
			c.count(place, vector.OnlyLater.Undone())
		} else {
			kept = append(kept, place)
		}
	}
	c.places = slices.Clip(kept)
	for _, place := range displaced {
		n := place.node
		if !c.takes(n, &sh.request) {
			model := sh.gpuModelOf(n)
			index := slices.IndexFunc(vacated, func(other *node) bool { return sh.gpuModelOf(other) == model && c.takes(other, &sh.request) })
			if index < 0 {
				break
			}
			n = vacated[index]
		}
		c.place(n, &sh.request)
	}
	if len(c.places) == len(before) {
		return true
	}
	for _, place := range c.places[len(kept):] {
		c.count(place, vector.OnlyLater.Undone())
	}
	for _, place := range displaced {
		c.count(place, vector.OnlyLater)
	}
	c.places = before
	return false
}

// vacated returns the nodes on which the cleared obstacles leave room for one more task.
func (c *clearing) vacated() (nodes []*node) {
	sh, seen := c.job.shape, make(map[*node]bool)
	for _, o := range c.cleared {
		for _, a := range o.attempts {
			if n := a.node; !seen[n] && n.partition == c.job.partition && sh.couldUse(n) {
				if _, room := c.view(n); room.Holds(sh.request.Need) {
					nodes = append(nodes, n)
				}
			}
			seen[a.node] = true
		}
	}
	return nodes
}
