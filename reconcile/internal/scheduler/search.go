package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// search looks for room in which a job's next placement can start now. It leaves all as it was.
type search struct {
	*Scheduler
	job *job
	now time.Time
	// overrides lets the job take the room of the holds that it overrides.
	overrides bool
	// metHold and metNeighbours say that a node was passed over for a reason that is the job's
	// own, and so tells nothing about its shape.
	metHold, metNeighbours bool
}

// find returns a spot for each task, or nil.
func (f *search) find() []spot {
	sh := f.job.shape
	if sh.tasks == 1 {
		if best, found := f.bestSpot(&sh.request, func(*node) bool { return true }); found {
			return []spot{best}
		}
		return nil
	}
	counts, domainOf := make(map[domain]int), f.domains(f.job, bothMoments...)
	for _, c := range f.job.partition.classes {
		if count := c.room.Count(sh.request.Need, sh.tasks); count > 0 {
			for _, n := range c.members {
				if sh.filter.admits(n) {
					counts[domainOf(n)] += count
				}
			}
		}
	}
	// Which attributes make a domain depends on the neighbours.
	f.metNeighbours = f.job.party != nil
	for {
		first, found := f.bestSpot(sh.requestOf(0), func(n *node) bool { return counts[domainOf(n)] >= sh.tasks })
		if !found {
			return nil
		}
		chosen := domainOf(first.node)
		if spots := f.fill(first, func(n *node) bool { return domainOf(n) == chosen }); spots != nil {
			return spots
		}
		delete(counts, chosen)
	}
}

// fill finds spots for the rest of a gang.
func (f *search) fill(first spot, inDomain func(*node) bool) []spot {
	sh, spots := f.job.shape, []spot{first}
	try := func(where spot, times vector.Times) {
		f.occupy(f.job.at(where), times)
		f.job.partition.classify(where.node)
	}
	for len(spots) < sh.tasks {
		last := spots[len(spots)-1]
		try(last, vector.Always)
		defer try(last, vector.Always.Undone())
		next, found := f.bestSpot(&sh.request, inDomain)
		if !found {
			return nil
		}
		spots = append(spots, next)
	}
	return spots
}

// bestSpot takes the node that meets the most prefer conditions, then the one that packs
// best, then the first by name.
func (f *search) bestSpot(request *machine.Request, inDomain func(*node) bool) (best spot, found bool) {
	var lowest packing.Cost
	filter, fewestMisses := f.job.shape.filter, 0
	for _, c := range f.job.partition.classes {
		if !c.room.Holds(request.Need) {
			continue
		}
		cost := packing.Rank(request.Packing, c.offered, &c.room, request.Need)
		for _, n := range c.members {
			order := cost.Compare(&lowest)
			ahead := !found || order < 0 || order == 0 && compareNodes(n, best.node) < 0
			if !ahead && fewestMisses == 0 {
				break
			}
			if !filter.admits(n) {
				continue
			}
			if misses := filter.misses(n); (!found || misses < fewestMisses || misses == fewestMisses && ahead) && inDomain(n) && f.takes(n, request) {
				best.node, lowest, fewestMisses, found = n, cost, misses, true
			}
		}
	}
	if found {
		load, room := f.view(best.node)
		best.grant = best.node.Choose(request, load, room, best.node.Node.BusyPorts)
	}
	return best, found
}

// takes reports whether a node whose class has room can take the task.
func (f *search) takes(n *node, request *machine.Request) bool {
	if !f.welcomes(f.job, n, bothMoments...) {
		f.metNeighbours = true
		return false
	}
	load, room := f.view(n)
	fits := room.Holds(request.Need) && (request.IsPlain() || n.Choose(request, load, room, n.Node.BusyPorts) != nil)
	f.metHold = f.metHold || !fits && room != &n.room
	return fits
}

// view returns what the job must leave alone on a node.
func (f *search) view(n *node) (*machine.Load, *machine.Room) {
	held := n.heldLoad(f.binds)
	if held == nil {
		return n.taken, &n.room
	}
	held.Widen(n.taken)
	room := n.Room(held)
	return held, &room
}

func (f *search) binds(hold *reservation) bool {
	j := f.job
	return hold.job != j && !hold.leavesTimeFor(j, f.now) && (!f.overrides || !j.overrides(hold) && !j.outranks(hold))
}

// exactly returns a reservation's own spots if the job can start in them now, or nil.
// The reservation must suit the job and, if it is a claim, must not count.
func (f *search) exactly(r *reservation) []spot {
	spots := r.spots()
	if f.fitAll(f.job, spots, vector.Always, func(where spot) bool {
		n := where.node
		load := n.loads[vector.Now].Clone()
		load.Widen(&n.loads[vector.Later])
		// A claim was planned around the holds of its time, and later holds around it.
		if held := n.heldLoad(f.binds); held != nil && r.isHold {
			load.Widen(held)
		}
		return n.takesWork() && n.Fits(where.grant, load, n.Node.BusyPorts) && f.welcomes(f.job, n, bothMoments...)
	}) {
		return spots
	}
	return nil
}

// welcomes reports whether every rule about neighbours lets a task of the job join a node.
func (s *Scheduler) welcomes(j *job, n *node, moments ...vector.Moment) bool {
	_, objects := s.objectionOn(j, n, moments...)
	return !objects
}

func (s *Scheduler) objectionOn(j *job, n *node, moments ...vector.Moment) (objection neighbours.Objection, objects bool) {
	for _, moment := range moments {
		if j.party != nil && !objects {
			objection, objects = s.census.Objection(j.party, n.Attributes, moment)
		}
	}
	return objection, objects
}

// domain is a set of nodes within which a whole gang must fit.
type domain string

// domains returns what tells a job's domains apart: the GPU model, and the scope of each rule
// that keeps its tasks together.
func (s *Scheduler) domains(j *job, moments ...vector.Moment) func(*node) domain {
	var together []int
	for index := range j.shape.rules {
		for _, moment := range moments {
			if s.census.Gathers(j.party, &j.shape.rules[index], moment) {
				together = append(together, index)
				break
			}
		}
	}
	return func(n *node) domain {
		values := j.shape.gpuModelOf(n)
		for _, index := range together {
			values += "\x00" + n.Attributes[j.shape.rules[index].Scope]
		}
		return domain(values)
	}
}
