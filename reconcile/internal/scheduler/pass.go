package scheduler

import (
	"slices"
	"time"
)

// pass tries a partition's waiting jobs in turn, one placement at a time. Room only shrinks
// during a pass, so a line whose first job cannot start is done with.
func (s *Scheduler) pass(now time.Time, p *partition) {
	p.unstick()
	for _, l := range p.lines {
		if !l.key.shape.stuck {
			p.putOnAgenda(l)
		}
	}
	for l := p.takeNext(); l != nil; l = p.takeNext() {
		j := l.jobs[0]
		if j.shape.stuck || !j.withinLimits() {
			continue
		}
		spots := p.search(j.shape)
		if spots == nil {
			j.shape.stuck, p.stuck = true, append(p.stuck, j.shape)
			continue
		}
		s.start(now, j, spots)
		p.reorderUser(j)
		if len(l.jobs) > 0 {
			p.putOnAgenda(l)
		}
	}
}

// unstick gives another search to each shape for which a changed node has room.
func (p *partition) unstick() {
	p.stuck = slices.DeleteFunc(p.stuck, func(sh *shape) bool {
		sh.stuck = sh.users > 0 && !slices.ContainsFunc(p.changed, func(n *node) bool {
			return n.class != nil && n.room.Holds(sh.request.Need) && sh.filter.admits(n)
		})
		return !sh.stuck
	})
	for _, n := range p.changed {
		n.changed = n.changed && n.partition != p
	}
	p.changed = p.changed[:0]
}
