package makeroom

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// search reads shared bounds for one class. It works out the class's own bound for each node that
// it comes to, so nothing that it yields depends on their level.
type search struct {
	bounder
	role    cluster.Role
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

func (p *Planner) newSearch(role cluster.Role, terms Terms) *search {
	return &search{bounder: bounder{class: role.Class, barred: role.Job.Barred(), terms: terms}, role: role, scopes: policy.GangScopes(p.cluster, role, vector.Later)}
}

// cachedSearch returns one over the whole partition. End it with noteWaste.
func (p *Planner) cachedSearch(clock *policy.Clock, role cluster.Role, terms Terms) *search {
	p.dropOutdated()
	s := p.newSearch(role, terms)
	s.level = p.levelFor(s)
	s.read(p.boundsAt(s.level, clock, s))
	return s
}

func (s *search) read(known *bounds) { s.known, s.allowed = known, known.allowed }

// ownBound returns the class's bound on a node, or nil.
func (s *search) ownBound(shared *bound) *bound {
	if s.level == byClass || s.faresAsShared(shared) {
		return shared
	}
	own := s.bound(shared.node)
	if own == nil || own.cost != shared.cost || min(own.slots.most, s.class.Tasks) < min(shared.slots.most, s.class.Tasks) {
		s.waste++
	}
	return own
}

// faresAsShared reports whether all in which a single task differs from the shared request is no matter on a node.
func (s *search) faresAsShared(shared *bound) bool {
	class, n := s.class, shared.node
	hasEnough := func(axis vector.Axis) bool { return class.Need()[axis] <= shared.free[axis] }
	return class.Tasks == 1 && len(n.Holds) == 0 && hasEnough(vector.CPU) && hasEnough(vector.Memory) &&
		policy.CouldUse(class, n) && class.AnswerOf(n).Misses == shared.cost.misses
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
