package makeroom

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// search reads shared bounds for one class. It works out the class's own bound for each node that
// it comes to, so nothing that it yields depends on their level.
type search struct {
	bounder
	scopes  []schema.AttributeName
	level   level
	known   *bounds
	binding holdSet
	// waste counts the nodes that were worse for the class than the shared bounds said.
	waste int
}

// holdSet is true for the holds that bind a job.
type holdSet map[*cluster.Reservation]bool

// add asks about some holds. That must come before a trial, since the answer may depend on what queues use.
func (h holdSet) add(holds []*cluster.Reservation, binds Binding) {
	for _, hold := range holds {
		h[hold] = binds(hold)
	}
}

func (p *Planner) newSearch(j *cluster.Job, terms Terms) *search {
	return &search{bounder: bounder{class: j.Class, terms: terms}, scopes: policy.GangScopes(p.cluster, j, vector.Later)}
}

// cachedSearch returns one over the whole partition. End it with noteWaste.
func (p *Planner) cachedSearch(clock *policy.Clock, j *cluster.Job, terms Terms) *search {
	p.dropOutdated()
	s := p.newSearch(j, terms)
	s.level = p.levelFor(s)
	s.read(p.boundsAt(s.level, clock, s))
	return s
}

func (s *search) read(known *bounds) { s.known, s.allowed = known, known.allowed }

// ownBound returns the class's bound on a node, or nil.
func (s *search) ownBound(shared *bound) *bound {
	if s.level == byClass {
		return shared
	}
	own := s.bound(shared.node)
	if own == nil || own.cost != shared.cost || min(own.slots.most, s.class.Tasks) < min(shared.slots.most, s.class.Tasks) {
		s.waste++
	}
	return own
}

// hasSlots reports whether a domain has a slot for each task. count says how many a node has.
func (s *search) hasSlots(d *domain, count func(*bound) int) bool {
	missing := s.class.Tasks
	for _, shared := range d.bounds {
		if count(shared) == 0 {
			continue
		}
		if own := s.ownBound(shared); own != nil {
			missing -= count(own)
		}
		if missing <= 0 {
			return true
		}
	}
	return false
}

func (s *search) slotsOn(b *bound) int { return b.slotsUnder(s.binding) }

// domainCost is the cost of a plan in a domain, or a lower bound on that.
type domainCost struct {
	*domain
	cost cost
}

func compareDomainCosts(a, b domainCost) int {
	return cmp.Or(a.cost.compare(&b.cost), cmp.Compare(a.name, b.name))
}

// domains returns those that may have enough slots, with a lower bound on the cost of each, the lowest first.
func (s *search) domains() (found []domainCost) {
	for _, d := range s.known.domains {
		missing := s.class.Tasks
		if d.slots.most < missing {
			continue
		}
		for _, b := range d.bounds {
			missing -= s.slotsOn(b)
			if missing <= 0 {
				found = append(found, domainCost{d, cost{last: b.cost.last, size: s.class.Partition.Tree.Share(d.lack(s.class))}})
				break
			}
		}
	}
	slices.SortFunc(found, compareDomainCosts)
	return found
}

// candidates yields the nodes of a domain in the order of the class's own bounds.
type candidates struct {
	*search
	// unread is the shared bounds that it has not come to, and waiting the class's own for the others.
	unread  []*bound
	waiting heap.Heap[*option]
	// evaluated holds the nodes that it must no longer yield.
	evaluated map[*cluster.Node]*option
}

// nextBefore takes the next node if that might do better than a rival, or if there is no rival. Else it returns nil.
func (c *candidates) nextBefore(rival *option) *cluster.Node {
	for {
		best := rival
		isWaiting := c.waiting.Len() > 0 && (rival == nil || c.waiting.Top().Before(rival))
		if isWaiting {
			best = c.waiting.Top()
		}
		switch {
		case len(c.unread) > 0 && (best == nil || (&option{node: c.unread[0].node, cost: c.unread[0].cost}).Before(best)):
			c.readOne()
		case !isWaiting:
			return nil
		default:
			c.waiting.Remove(best)
			if c.evaluated[best.node] == nil {
				return best.node
			}
		}
	}
}

func (c *candidates) readOne() {
	shared := c.unread[0]
	c.unread = c.unread[1:]
	if c.evaluated[shared.node] != nil || c.slotsOn(shared) == 0 {
		return
	}
	if own := c.ownBound(shared); own != nil && c.slotsOn(own) > 0 {
		c.waiting.Put(&option{node: own.node, cost: own.cost})
	}
}

// CouldPlan goes by amounts alone, and ignores holds. It returns false only if no job at least that
// large has a plan whose victims pass mayFree. That test must pass less if it passes more. nil passes all.
func (p *Planner) CouldPlan(clock *policy.Clock, j *cluster.Job, terms Terms, mayFree func(vector.Vector) bool) bool {
	s := p.cachedSearch(clock, j, terms)
	defer p.noteWaste(s)
	usable := func(counted slots) int { return counted.most }
	if mayFree != nil && !p.boundsAt(byShape, clock, s).couldFree(j.Class, mayFree) {
		usable = func(counted slots) int { return counted.free }
	}
	for _, d := range s.known.domains {
		if usable(d.slots) >= j.Class.Tasks && s.hasSlots(d, func(b *bound) int { return usable(b.slots) }) {
			return true
		}
	}
	return false
}

// couldFree returns false only if every plan for a class that has a victim on one of its own nodes frees too much.
func (b *bounds) couldFree(class *cluster.Class, mayFree func(vector.Vector) bool) bool {
	someNode, someDomain := false, false
	for _, least := range b.leastFreed {
		someNode = someNode || mayFree(least.need)
	}
	for _, d := range b.domains {
		someDomain = someDomain || d.slots.most >= class.Tasks && mayFree(d.lack(class))
	}
	return someNode && someDomain
}
