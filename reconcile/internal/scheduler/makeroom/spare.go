package makeroom

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// sparing is one attempt to put each victim of a proposal back.
type sparing struct {
	*proposal
	// positions holds the indexes in placed of the tasks on each node.
	positions map[*cluster.Node][]int
	// vacated is the nodes on which the victims leave room for one more task.
	vacated []*cluster.Node
	// cells caches the nodes that have a task or are vacated, by the value of an attribute.
	cells map[schema.AttributeName]map[string][]*cluster.Node
}

// spare puts back every victim that the whole plan can do without, the last to go first.
func (d *proposal) spare() {
	slices.SortFunc(d.chosen, compareVictims)
	for hasSpared := true; hasSpared; {
		hasSpared = false
		s := d.newSparing()
		for index := len(d.chosen) - 1; index >= 0; index-- {
			v := d.chosen[index]
			d.putBack(v)
			if d.terms.Excess(d.chosen) != nil || !s.moveAside(v) {
				d.remove(v)
				continue
			}
			d.chosen = slices.Delete(d.chosen, index, index+1)
			hasSpared = true
		}
		d.placed = slices.DeleteFunc(d.placed, func(task *cluster.Occupant) bool { return task == nil })
	}
}

func (d *proposal) newSparing() *sparing {
	s := &sparing{proposal: d, positions: map[*cluster.Node][]int{}}
	for position, task := range d.placed {
		s.positions[task.Node] = append(s.positions[task.Node], position)
	}
	seen := map[*cluster.Node]bool{}
	for _, v := range d.chosen {
		for _, a := range v.Attempts {
			if n := a.Node; !seen[n] && d.takesTask(n) {
				s.vacated = append(s.vacated, n)
			}
			seen[a.Node] = true
		}
	}
	return s
}

// takesTask reports whether a node has room for one more task of some role.
func (d *proposal) takesTask(n *cluster.Node) bool {
	return slices.ContainsFunc(d.parts, func(p *part) bool { return p.mayUse(n) && p.hasRoomOn(n) })
}

// moveAside places anew the tasks that a victim which is back may be in the way of: on their own
// nodes, or on vacated ones. They go last in placed, and leave a nil behind. If that fails, it changes nothing.
func (s *sparing) moveAside(back *Victim) bool {
	displaced := s.displacedBy(back)
	for _, position := range displaced {
		s.trial.Remove(s.placed[position])
	}
	var moved []*cluster.Occupant
	for _, position := range displaced {
		p := s.parts[s.placed[position].Role]
		n := s.nodeInPlaceOf(s.placed[position].Node, p)
		if n == nil {
			break
		}
		moved = append(moved, p.place(n))
	}
	if len(moved) < len(displaced) {
		for _, task := range moved {
			s.trial.Remove(task)
		}
		for _, position := range displaced {
			s.trial.Add(s.placed[position])
		}
		return false
	}
	for _, position := range displaced {
		s.positions[s.placed[position].Node] = nil
		s.placed[position] = nil
	}
	for _, task := range moved {
		s.positions[task.Node] = append(s.positions[task.Node], len(s.placed))
		s.placed = append(s.placed, task)
		s.dropIfFull(task.Node)
	}
	for _, a := range back.Attempts {
		s.dropIfFull(a.Node)
	}
	return true
}

func (s *sparing) dropIfFull(n *cluster.Node) {
	if index := slices.Index(s.vacated, n); index >= 0 && !s.takesTask(n) {
		s.vacated = slices.Delete(s.vacated, index, index+1)
	}
}

// displacedBy returns the positions of the tasks on a victim's nodes, and of those that a rule
// about neighbours may keep from it, in order.
func (s *sparing) displacedBy(back *Victim) (displaced []int) {
	type cell struct {
		scope schema.AttributeName
		value string
	}
	seen := map[cell]bool{}
	for _, a := range back.Attempts {
		displaced = append(displaced, s.positions[a.Node]...)
		for _, scope := range s.scopesOfConflict(a) {
			at := cell{scope, a.Node.Attributes[scope]}
			if seen[at] {
				continue
			}
			seen[at] = true
			for _, n := range s.nodesWith(at.scope, at.value) {
				displaced = append(displaced, s.positions[n]...)
			}
		}
	}
	slices.Sort(displaced)
	return slices.Compact(displaced)
}

func (s *sparing) scopesOfConflict(a *cluster.Attempt) (scopes []schema.AttributeName) {
	for _, p := range s.parts {
		scopes = append(scopes, s.cluster.Census.ScopesOfConflict(p.role.Neighbour, a.Job.Neighbour, a.Node.Attributes)...)
	}
	return scopes
}

func (s *sparing) nodesWith(scope schema.AttributeName, value string) []*cluster.Node {
	if s.cells == nil {
		s.cells = map[schema.AttributeName]map[string][]*cluster.Node{}
	}
	if s.cells[scope] == nil {
		byValue := map[string][]*cluster.Node{}
		for _, n := range slices.AppendSeq(slices.Clone(s.vacated), maps.Keys(s.positions)) {
			byValue[n.Attributes[scope]] = append(byValue[n.Attributes[scope]], n)
		}
		s.cells[scope] = byValue
	}
	return s.cells[scope][value]
}

// nodeInPlaceOf returns a node if a task of a part still fits there, or else a vacated one, or nil.
func (s *sparing) nodeInPlaceOf(n *cluster.Node, p *part) *cluster.Node {
	if p.fitsOn(n) {
		return n
	}
	if index := slices.IndexFunc(s.vacated, func(other *cluster.Node) bool { return p.mayUse(other) && p.fitsOn(other) }); index >= 0 {
		return s.vacated[index]
	}
	return nil
}
