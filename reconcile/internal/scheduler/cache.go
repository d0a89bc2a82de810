package scheduler

import (
	"iter"

	"github.com/clusterctl/clusterctl/schema"
)

// cache is what searches and clearings have worked out about the nodes. It sways no decision,
// and may be emptied at any moment. What it holds catches up by reading the log of changed
// nodes, so that no placement looks at the nodes that have stayed as they were.
type cache struct {
	rankings     map[rankingKey]*ranking
	prospects    map[prospectsKey]*prospects
	kin          map[kinKey]*shape
	settings     map[plainJob]*settings
	usesAllNodes map[[2]*shape]bool
	cells        map[schema.AttributeName]map[string][]*node
	// log ends with the node whose changedAt is clock.
	log   []*node
	clock int
	// spent counts the items that have been added since it was last emptied.
	spent int
}

// The most items that the cache takes before it starts afresh.
const (
	cachedItems        = 1 << 16
	cachedItemsPerNode = 100
)

func (c *cache) empty() { *c = cache{clock: c.clock} }

// spend makes room for one more item.
func (s *Scheduler) spend() {
	if s.cache.spent++; s.cache.spent > cachedItems+cachedItemsPerNode*len(s.nodes) {
		s.cache.empty()
	}
}

// noteChange must follow every change to a node's room, tasks or reservations.
func (s *Scheduler) noteChange(n *node) {
	c := &s.cache
	c.clock++
	if n.changedAt = c.clock; len(c.rankings)+len(c.prospects) > 0 {
		c.log = append(c.log, n)
		s.spend()
	}
}

// changedSince yields once each node that has changed since the clock showed then.
func (c *cache) changedSince(then int) iter.Seq[*node] {
	log := c.log[len(c.log)-(c.clock-then):]
	return func(yield func(*node) bool) {
		for index, n := range log {
			if n.changedAt == then+1+index && !yield(n) {
				return
			}
		}
	}
}

// cell is the nodes that have one value of an attribute. The zero cell is all nodes.
type cell struct {
	scope schema.AttributeName
	value string
}

func (n *node) cell(scope schema.AttributeName) cell { return cell{scope, n.Attributes[scope]} }

// nodesIn returns the nodes of a cell that has a scope, in no order.
func (s *Scheduler) nodesIn(wanted cell) []*node {
	byValue := s.cache.cells[wanted.scope]
	if byValue == nil {
		byValue = make(map[string][]*node)
		for _, n := range s.nodes {
			value := n.Attributes[wanted.scope]
			byValue[value] = append(byValue[value], n)
		}
		put(&s.cache.cells, wanted.scope, byValue)
	}
	return byValue[wanted.value]
}

// put makes a map when it is first needed.
func put[Key comparable, Value any](items *map[Key]Value, key Key, value Value) {
	if *items == nil {
		*items = make(map[Key]Value)
	}
	(*items)[key] = value
}
