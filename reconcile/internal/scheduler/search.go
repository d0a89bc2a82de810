package scheduler

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
)

// spot is the room that a search found for one task.
type spot struct {
	node  *node
	grant *machine.Grant
}

// search returns a spot for each of a shape's tasks, or nil. It leaves the nodes as they were.
func (p *partition) search(sh *shape) []spot {
	if sh.tasks == 1 {
		if best, found := p.bestSpot(&sh.request, sh.filter.admits); found {
			return []spot{best}
		}
		return nil
	}
	counts := make(map[domain]int)
	for _, c := range p.classes {
		if count := c.room.Count(sh.request.Need, sh.tasks); count > 0 {
			for _, n := range c.members {
				if sh.filter.admits(n) {
					counts[sh.domainOf(n)] += count
				}
			}
		}
	}
	for {
		first, found := p.bestSpot(sh.requestOf(0), func(n *node) bool { return sh.filter.admits(n) && counts[sh.domainOf(n)] >= sh.tasks })
		if !found {
			return nil
		}
		if spots := p.fill(sh, first); spots != nil {
			return spots
		}
		delete(counts, sh.domainOf(first.node))
	}
}

// fill finds spots for the rest of a gang, in the domain of its first task.
func (p *partition) fill(sh *shape, first spot) []spot {
	domain := sh.domainOf(first.node)
	spots := make([]spot, 0, sh.tasks)
	for next, found := first, true; found; {
		if spots = append(spots, next); len(spots) == sh.tasks {
			break
		}
		next.node.load.Add(next.grant)
		p.classify(next.node)
		next, found = p.bestSpot(&sh.request, func(n *node) bool { return sh.filter.admits(n) && sh.domainOf(n) == domain })
	}
	for _, taken := range spots[:min(len(spots), sh.tasks-1)] {
		taken.node.load.Remove(taken.grant)
		p.classify(taken.node)
	}
	if len(spots) < sh.tasks {
		return nil
	}
	return spots
}

// bestSpot returns the admitted node with the lowest cost, and among equals the first by name.
func (p *partition) bestSpot(request *machine.Request, admits func(*node) bool) (best spot, found bool) {
	var lowest packing.Cost
	isPlain := request.IsPlain()
	for _, c := range p.classes {
		if !c.room.Holds(request.Need) {
			continue
		}
		cost, order := packing.Rank(request.Packing, c.offered, &c.room, request.Need), -1
		if found {
			order = cost.Compare(&lowest)
		}
		for _, n := range c.members {
			if order > 0 || order == 0 && compareNodes(n, best.node) > 0 {
				break
			}
			if admits(n) && (isPlain || n.choose(request) != nil) {
				best.node, lowest, found = n, cost, true
				break
			}
		}
	}
	if found {
		best.grant = best.node.choose(request)
	}
	return best, found
}

func (n *node) choose(request *machine.Request) *machine.Grant {
	return n.Choose(request, &n.load, &n.room, n.Node.BusyPorts)
}
