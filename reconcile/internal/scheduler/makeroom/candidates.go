package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
)

// enoughFreeNodes is among how many of the nodes on which nothing must go the one that packs best is chosen.
// They are the fullest, or under spread the emptiest.
const enoughFreeNodes = 32

// candidates yields the nodes of a part's domain, in the order of the class's own bounds.
type candidates struct {
	*part
	// unread is the shared bounds that it has not come to, and waiting the class's own for the others.
	unread  []*bound
	waiting heap.Heap[*candidate]
	// options holds the nodes that have been evaluated, and best those of them that take a task.
	options map[*cluster.Node]*option
	best    heap.Heap[*option]
}

type candidate struct {
	heap.Slot
	bound
}

// Before implements heap.Item.
func (c *candidate) Before(other *candidate) bool { return compareBounds(&c.bound, &other.bound) < 0 }

// cheapest returns the node on which the least must go for one more task, or nil. A node waits
// under a cost that may be too low, and its true cost is worked out before it is taken.
func (c *candidates) cheapest() *option {
	for {
		if n := c.nextRival(); n != nil {
			c.update(n)
			continue
		}
		if c.best.Len() == 0 {
			return nil
		}
		top := c.best.Top()
		was := *top
		c.update(top.node)
		if top.Queued() && !was.Before(top) {
			return top
		}
	}
}

// update evaluates a node under the plan so far.
func (c *candidates) update(n *cluster.Node) {
	if c.options[n] == nil {
		c.options[n] = &option{node: n}
	}
	if c.evaluate(c.options[n]) {
		c.best.Put(c.options[n])
	} else {
		c.best.Remove(c.options[n])
	}
}

// followChange evaluates a node whose tasks the plan has changed, if the role may use it.
func (c *candidates) followChange(n *cluster.Node) {
	if c.mayUse(n) {
		c.update(n)
	}
}

func (c *candidates) followVictims(gone []*Victim) {
	for _, v := range gone {
		for _, a := range v.Attempts {
			c.followChange(a.Node)
		}
	}
}

// nextRival takes the next node if that might do better than all that have been evaluated. Else it returns nil.
func (c *candidates) nextRival() *cluster.Node {
	for {
		isUnreadFirst := len(c.unread) > 0 && (c.waiting.Len() == 0 || compareBounds(c.unread[0], &c.waiting.Top().bound) < 0)
		if isUnreadFirst && c.mightWin(c.unread[0]) {
			c.readOne()
			continue
		}
		if c.waiting.Len() == 0 || !c.mightWin(&c.waiting.Top().bound) {
			return nil
		}
		next := c.waiting.Top()
		c.waiting.Remove(next)
		if c.options[next.node] == nil {
			return next.node
		}
	}
}

func (c *candidates) mightWin(b *bound) bool {
	if c.best.Len() == 0 {
		return true
	}
	top := c.best.Top()
	switch order := b.cost.compare(&top.cost); {
	case order != 0:
		return order < 0
	case b.cost.last == noVictim:
		return c.best.Len() < enoughFreeNodes
	default:
		return cluster.CompareNodes(b.node, top.node) < 0
	}
}

func (c *candidates) readOne() {
	s, shared := c.search, c.unread[0]
	c.unread = c.unread[1:]
	if c.options[shared.node] != nil || s.slotsOn(shared) == 0 {
		return
	}
	own := s.ownBound(shared)
	if own == nil || s.slotsOn(own) == 0 {
		return
	}
	next := &candidate{bound: *own}
	next.cost.size = max(next.cost.size, c.leastGangSize(own))
	c.waiting.Put(next)
}

// leastGangSize returns the size of the smallest victim of a bound's last rank, if the node has a gang, and else 0.
// A bound counts only a gang's task on that node, since the others may end while the node stays as it is.
func (d *part) leastGangSize(b *bound) (least float64) {
	if b.cost.last == noVictim || !slices.ContainsFunc(b.node.Attempts, (*cluster.Attempt).IsInGang) {
		return 0
	}
	isFirst := true
	for _, v := range d.victimsOn(b.node) {
		if size := d.job.Partition.Tree.Share(v.Need); v.Rank == b.cost.last && (isFirst || size < least) {
			least, isFirst = size, false
		}
	}
	return least
}
