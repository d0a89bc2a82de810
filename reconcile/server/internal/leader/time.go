package leader

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/clock"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// clockWait is how long scheduling waits for a clock in doubt to be corrected, as a time
	// daemon does soon after a boot. It looks again at each clockPoll.
	clockWait = 3 * time.Minute
	clockPoll = time.Second
	// leastOverdue is more than a deadline is missed by in a restart or a failover.
	leastOverdue = time.Minute
)

// timekeeping is what a leader knows of the time.
type timekeeping struct {
	clock *clock.Clock
	// deadlines are those of the jobs that the term began with, the earliest first.
	deadlines []deadline
	// awaitsClock says that nothing is scheduled, since the time may be wrong and would end jobs.
	awaitsClock bool
	isSkewed    bool
}

// deadline is the first time at which a time limit or max_wait ends something of a job, or its begin lets it start.
type deadline struct {
	job schema.JobID
	at  time.Time
}

func newTimekeeping(source *clock.Clock, jobs []schema.Job) timekeeping {
	t := timekeeping{clock: source}
	for index := range jobs {
		if ends := endsOf(&jobs[index]); len(ends) > 0 {
			t.deadlines = append(t.deadlines, deadline{jobs[index].ID, slices.MinFunc(ends, time.Time.Compare)})
		}
	}
	slices.SortFunc(t.deadlines, func(a, b deadline) int { return a.at.Compare(b.at) })
	return t
}

// endsOf returns when a job's max_wait and the time limits of its running tasks are up, and its begin.
func endsOf(job *schema.Job) (ends []time.Time) {
	if at, isSet := job.WaitEnds(); isSet && !job.Finished() {
		ends = append(ends, at)
	}
	if job.Deferred && job.Spec.Begin != 0 && !job.Finished() {
		ends = append(ends, job.Spec.Begin.Time())
	}
	for index := range job.Tasks {
		if task := &job.Tasks[index]; task.State.HoldsRoom() && task.Attempt.TimeLimit != 0 {
			ends = append(ends, task.Attempt.EndOf(task.Attempt.TimeLimit))
		}
	}
	return ends
}

// hasOverdueJob reports whether the present time would end a job that the term began with. It forgets
// those that have nothing left to end, as when a node reports what became of its tasks overnight.
func (s *state) hasOverdueJob() bool {
	isOverdue := func(at time.Time) bool { return s.round.Now.Sub(at) > leastOverdue }
	for len(s.time.deadlines) > 0 && isOverdue(s.time.deadlines[0].at) {
		if job := s.jobs.Get(s.time.deadlines[0].job); job != nil && slices.ContainsFunc(endsOf(job), isOverdue) {
			return true
		}
		s.time.deadlines = s.time.deadlines[1:]
	}
	return false
}

// readClock sets the time of a round.
func (s *state) readClock() {
	reading := s.time.clock.Read()
	s.round.Now, s.round.Doubt = reading.Now, max(reading.Now.Sub(reading.Floor), 0)

	// A task that is placed while the clock is behind would lose its time when that is corrected.
	isBehind := reading.Now.Before(reading.Floor)
	awaitsClock := s.Scheduling && reading.InDoubt && reading.DoubtedFor < clockWait && (isBehind || s.hasOverdueJob())
	if awaitsClock && !s.time.awaitsClock {
		s.Logger.Warn("the clock is far from the cluster's last write, so scheduling waits in case it is wrong; tasks run on",
			"clock", reading.Now, "last_write", reading.Floor, "waits_at_most", clockWait.String())
	}
	s.time.awaitsClock = awaitsClock

	isSkewed := reading.Skew.Abs() > clock.MaxSkew
	if isSkewed && !s.time.isSkewed {
		s.Logger.Warn("this machine's clock differs from the cluster's time, which stands; if the clock is right, stop every server and start them again",
			"clock", reading.Now.Add(reading.Skew), "cluster_time", reading.Now)
	}
	s.time.isSkewed = isSkewed
}

// untilSurely returns how soon to look again whether surelyNow has reached a time.
func (s *state) untilSurely(at time.Time) time.Duration {
	delay := at.Sub(s.time.clock.Now())
	if s.round.Doubt > 0 {
		return max(delay, time.Minute)
	}
	return delay
}
