package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// reservation is the room that is kept for one placement of a job: a claim or a hold.
// A job has one hold, or a claim for each placement, or neither.
type reservation struct {
	job    *job
	isHold bool
	// places and allocations say the same of each task.
	places      []*occupant
	allocations []schema.Allocation

	// The rest is about holds, and is worked out anew for each pass.

	// inTheWay lists the tasks that must end first, and neededAt is when their time limits do.
	// It is zero if that is not known.
	inTheWay []*attempt
	neededAt time.Time
	// firm says that the job has had its turn in this pass.
	firm bool
	// backlogged says that the pass has met more work of the job's queue that lacks only room.
	backlogged bool
	// overtakers caches the job's method of that name.
	overtakers vector.Vector
	// overridden says that another job has taken some of the room, so that better may be found.
	overridden bool
}

func (r *reservation) spots() []spot {
	spots := make([]spot, len(r.places))
	for index, place := range r.places {
		spots[index] = place.spot
	}
	return spots
}

// nodes returns the nodes of the reservation, each once, by name.
func (r *reservation) nodes() []*node {
	nodes := make([]*node, len(r.places))
	for index, place := range r.places {
		nodes[index] = place.node
	}
	slices.SortFunc(nodes, compareNodes)
	return slices.Compact(nodes)
}

func (j *job) claimedTasks() int {
	if j.Reservation != schema.Claim {
		return 0
	}
	return len(j.reservations) * j.shape.tasks
}

// reserve keeps spots for the job's next placement.
func (s *Scheduler) reserve(j *job, kind schema.Reservation, spots []spot) *reservation {
	allocations := make([]schema.Allocation, len(spots))
	for position, spot := range spots {
		allocations[position] = spot.node.Allocation(j.shape.requestOf(position), spot.grant, j.shape.charge)
	}
	j.Reservation, j.Reserved = kind, append(j.Reserved, allocations...)
	s.journal.reservedChanged(j.Job)
	s.progress.reserved = true
	return s.indexReservation(j, allocations)
}

func (s *Scheduler) indexReservation(j *job, allocations []schema.Allocation) *reservation {
	r := &reservation{job: j, isHold: j.Reservation == schema.Hold, allocations: allocations, overtakers: s.axes.Zero()}
	for index := range allocations {
		n := s.nodes[allocations[index].Node]
		r.places = append(r.places, j.at(spot{n, n.Grant(&allocations[index], j.Spec.Ports)}))
	}
	if j.reservations = append(j.reservations, r); len(j.reservations) == 1 {
		s.reserving[j.Reservation] = insertSorted(s.reserving[j.Reservation], j, compareIDs)
	}
	s.book(r, true)
	return r
}

// book makes a reservation count, or makes it stop counting.
func (s *Scheduler) book(r *reservation, counts bool) {
	for _, place := range r.places {
		if !r.isHold {
			s.count(place, vector.OnlyLater.Counted(counts))
		}
	}
	for _, n := range r.nodes() {
		list := &n.claims
		if r.isHold {
			list = &n.holds
		}
		if *list = slices.DeleteFunc(*list, func(other *reservation) bool { return other == r }); counts {
			*list = append(*list, r)
		}
		s.measure(n)
	}
	r.job.recount()
}

// release gives a reservation up. The caller refiles the job if it was a claim.
func (s *Scheduler) release(r *reservation) {
	j := r.job
	s.journal.reservedChanged(j.Job)
	index := slices.Index(j.reservations, r)
	j.reservations = slices.Delete(j.reservations, index, index+1)
	j.Reserved = slices.Concat(j.Reserved[:index*len(r.places)], j.Reserved[(index+1)*len(r.places):])
	if len(j.reservations) == 0 {
		s.reserving[j.Reservation] = removeSorted(s.reserving[j.Reservation], j, compareIDs)
		j.Reservation, j.Reserved = "", nil
	}
	if j.branch != nil && j.branch.hold == r {
		j.branch.hold = nil
	}
	s.book(r, false)
	s.progress.reserved = true
}

func (s *Scheduler) releaseAll(j *job) {
	for len(j.reservations) > 0 {
		s.release(j.reservations[len(j.reservations)-1])
	}
}

// reservations returns those of a partition's jobs, oldest job first.
func (s *Scheduler) reservations(p *partition, kind schema.Reservation) []*reservation {
	var found []*reservation
	for _, j := range s.reserving[kind] {
		if j.partition == p {
			found = append(found, j.reservations...)
		}
	}
	return found
}

// suits reports whether a reservation's spots are still ones that its job may have.
func (r *reservation) suits() bool {
	sh := r.job.shape
	for position, place := range r.places {
		n := place.node
		if !n.isPresent() || n.partition != r.job.partition || !sh.filter.admits(n) || !n.Suits(sh.requestOf(position), place.grant) ||
			sh.gpuModelOf(n) != sh.gpuModelOf(r.places[0].node) {
			return false
		}
	}
	return true
}

// fitsLater reports whether a reservation that does not count fits once stopping tasks are gone.
func (s *Scheduler) fitsLater(j *job, spots []spot) bool {
	return s.fitAll(j, spots, vector.OnlyLater, func(where spot) bool {
		n := where.node
		return n.Fits(where.grant, &n.loads[vector.Later], n.strangers()) && s.welcomes(j, n, vector.Later)
	})
}

// fitAll reports whether each spot passes a test while the earlier ones are occupied.
func (s *Scheduler) fitAll(j *job, spots []spot, times vector.Times, fits func(spot) bool) bool {
	for _, where := range spots {
		if !fits(where) {
			return false
		}
		o := j.at(where)
		s.occupy(o, times)
		defer s.occupy(o, times.Undone())
	}
	return true
}
