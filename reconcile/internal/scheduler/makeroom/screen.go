package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// EvictionTerms also bound what may go in all.
type EvictionTerms interface {
	Terms
	// MayFree says whether a plan's victims may hold so much. It allows less if it allows more.
	MayFree(need vector.Vector) bool
	// MostGPUs returns no less than the GPUs of all that Allows would let go, if no victim has more than largest.
	MostGPUs(largest schema.Quantity) schema.Quantity
}

// CouldEvict returns false only if no job that is at least that large has a plan that MayFree
// allows. It goes by amounts alone, and ignores holds and limits.
func (p *Planner) CouldEvict(clock *policy.Clock, j *cluster.Job, terms EvictionTerms) bool {
	for role := range j.Roles() {
		if !p.couldEvictFor(clock, role, terms) {
			return false
		}
	}
	return true
}

func (p *Planner) couldEvictFor(clock *policy.Clock, role cluster.Role, terms EvictionTerms) bool {
	class, s := role.Class, p.cachedSearch(clock, role, terms)
	defer p.noteWaste(s)
	if !s.known.hasDomainFor(class.Tasks) {
		return false
	}
	usable := func(counted slots) int { return counted.most }
	// Which level a search has reached must not sway the answer.
	if isTight := class.Tasks > 1 || terms.Shares() != nil || slices.Max(class.Partition.InGrace) > 0; isTight && !p.boundsAt(byShape, clock, s).couldFree(class, terms) {
		usable = func(counted slots) int { return counted.free }
	}
	for _, d := range s.known.domains {
		if usable(d.slots) >= class.Tasks && s.hasSlots(d, func(b *bound) int { return usable(b.slots) }) {
			return true
		}
	}
	return false
}

// couldFree returns false only if each plan for a class that has a victim on one of its own nodes would free too much.
func (b *bounds) couldFree(class *cluster.Class, terms EvictionTerms) bool {
	if !b.hasVictimThat(terms.MayFree) {
		return false
	}
	if class.Tasks == 1 {
		return true
	}
	mostFree := make(vector.Vector, len(class.Total))
	for _, d := range b.domains {
		for axis, free := range d.free {
			mostFree[axis] = max(mostFree[axis], free)
		}
	}
	var largest schema.Quantity
	for gpus := range b.largest {
		largest = max(largest, gpus)
	}
	lack := lackOf(class.Total, mostFree)
	return terms.MayFree(lack) && (largest == vector.Unlimited || lack[vector.GPU] <= terms.MostGPUs(largest))
}

func (b *bounds) hasVictimThat(mayFree func(vector.Vector) bool) bool {
	for _, least := range b.leastFreed {
		if mayFree(least.need) {
			return true
		}
	}
	return false
}
