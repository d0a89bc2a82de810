package pending

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
)

// ruledOut is the sizes of one kind that need no turn.
type ruledOut struct {
	// from rules out every size that is at least one of these. It keeps only the latest few.
	from []size
	// around rules out the sizes that round down to one of these.
	around map[size]bool
}

const failuresKept = 16

func (r *ruledOut) has(s size) bool {
	return slices.ContainsFunc(r.from, s.isAtLeast) || r.around != nil && r.around[s.roundedDown()]
}

func (r *ruledOut) addFrom(least size) {
	r.from = slices.DeleteFunc(r.from, func(known size) bool { return known.isAtLeast(least) })
	r.from = append(r.from[max(len(r.from)+1-failuresKept, 0):], least)
}

// SkipKind rules out Job, and all jobs that differ from it only in size.
func (s *Subqueue) SkipKind() {
	s.ruleOutFrom(size{})
	s.skip()
}

// SkipLarger follows a failure of Job. It rules out the jobs of its kind that ask for at least as much.
//
// If that leaves some, it asks whether one part of Job's size is too large by itself: it puts that part,
// rounded down, into the floor. So a backlog that asks for less and less does not cost a turn for each job.
func (s *Subqueue) SkipLarger(hasChance func(floor *cluster.Job) bool) {
	e := s.entries[s.next]
	isOver := s.ruleOutFrom(e.size)
	for part, value := range e.size.roundedDown() {
		if isOver {
			break
		}
		probe := s.floor.least(s.entries)
		if value <= probe[part] {
			continue
		}
		probe[part] = value
		if !hasChance(newStandIn(e.job(), probe, nil)) {
			s.ruleOutFrom(probe)
		}
	}
	s.skip()
}

// SkipSimilar is for a failure that says nothing about a much larger job.
func (s *Subqueue) SkipSimilar() {
	ruledOut := s.ruledOutOfKind()
	if ruledOut.around == nil {
		ruledOut.around = map[size]bool{}
	}
	ruledOut.around[s.entries[s.next].size.roundedDown()] = true
	s.skip()
}

// ruleOutFrom reports whether no job of Job's kind is left.
func (s *Subqueue) ruleOutFrom(least size) (isOver bool) {
	s.ruledOutOfKind().addFrom(least)
	isOver = s.entries[s.next].kind.jobs == 1 || s.floor.least(s.entries).isAtLeast(least)
	if isOver {
		s.kindsLeft--
	}
	return isOver
}

func (s *Subqueue) ruledOutOfKind() *ruledOut {
	k := s.entries[s.next].kind
	if k.ruledOutInPass != s.queue.passes {
		k.ruledOutInPass = s.queue.passes
		k.ruledOut = ruledOut{from: k.ruledOut.from[:0]}
	}
	return &k.ruledOut
}

func (s *Subqueue) skip() {
	s.isPlacing, s.hasFailed = false, true
	s.offerFrom(s.next + 1)
}
