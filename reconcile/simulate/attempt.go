package simulate

import (
	"cmp"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// attempt is a task while it holds room. Its end means something only while it is in the heap.
type attempt struct {
	heap.Slot
	id         schema.AttemptID
	job        *job
	allocation schema.Allocation
	startedAt  time.Time
	// duration is nil for an attempt that does not end by itself.
	duration *schema.Duration
	end
}

// end is when and how an attempt will end, unless something comes between.
type end struct {
	endsAt time.Time
	exit   schema.ExitKind
	// cause is empty for an attempt that runs for its whole duration.
	cause   schema.StopCause
	message string
}

// Before implements heap.Item.
func (a *attempt) Before(other *attempt) bool {
	return cmp.Or(a.endsAt.Compare(other.endsAt), cmp.Compare(a.id.Job, other.id.Job), cmp.Compare(a.id.Task, other.id.Task)) < 0
}

func (s *simulation) start(id schema.AttemptID, allocation schema.Allocation) {
	j := s.jobs[id.Job]
	a := &attempt{id: id, job: j, allocation: allocation, startedAt: s.now, duration: j.workLeft(id.Task)}
	s.attempts[id] = a
	s.scheduler.Started(id, s.now)
	s.passReadyTest(id)
	if !j.started {
		j.started, j.queue.waits = true, append(j.queue.waits, secondsBetween(j.Submit.After(s.origin), s.now))
	}
	j.queue.allocate(s.now, allocation.Resources[schema.GPU])
	s.emit(Start, j, a, "")
	if a.duration != nil {
		s.expect(a, a.ownEnd())
	}
	if j.timeLimit > 0 && (a.duration == nil || *a.duration > j.timeLimit) {
		// The scheduler's timer would fire only in its pass, and the room must be free before that.
		s.expect(a, end{j.timeLimit.After(s.now), schema.ExitOwn, schema.StopTimeLimit, "ran for its time limit of " + j.timeLimit.String()})
	}
}

// ownEnd is for an attempt that has a duration.
func (a *attempt) ownEnd() end {
	return end{endsAt: a.duration.After(a.startedAt), exit: schema.ExitOwn}
}

func (s *simulation) expect(a *attempt, next end) {
	a.end = next
	s.ends.Put(a)
}

// stop gives an evicted attempt its whole grace, and any other none.
func (s *simulation) stop(id schema.AttemptID) {
	a := s.attempts[id]
	if a == nil {
		return // It has ended since, in this instant.
	}
	stop := s.scheduler.Job(id.Job).Tasks[id.Task].Attempt.Stop
	forced := end{s.now, schema.ExitStopped, stop.Cause, stop.Message}
	if stop.Cause == schema.StopEvicted {
		forced.endsAt = stop.Grace.After(s.now)
	}
	if a.duration != nil && !a.ownEnd().endsAt.After(forced.endsAt) {
		s.expect(a, a.ownEnd())
	} else {
		s.expect(a, forced)
	}
}

func (s *simulation) end(a *attempt) {
	s.ends.Remove(a)
	delete(s.attempts, a.id)
	exit := schema.Exit{Kind: a.exit, At: s.now}
	if a.cause == schema.StopTimeLimit {
		exit.Code, exit.Warned = 1, true // The scheduler takes that for a time-out.
	}
	if a.cause == schema.StopTimeLimit && a.job.saved != nil {
		a.job.saved[a.id.Task] += a.job.timeLimit
	}
	s.scheduler.Ended(s.now, a.id, exit)
	gpus, kind := a.allocation.Resources[schema.GPU], Finish
	a.job.queue.allocate(s.now, -gpus)
	if a.cause == schema.StopEvicted {
		kind = Evict
		a.job.queue.evict(gpus, secondsBetween(a.startedAt, s.now))
	}
	s.emit(kind, a.job, a, a.message)
}
