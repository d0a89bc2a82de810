package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/schema"
)

// bounds are the upper ends of a histogram's buckets, in seconds. Changing one breaks users' queries.
type bounds [12]float64

var (
	waitBounds = bounds{1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 8 * 3600, 24 * 3600, 72 * 3600}
	loopBounds = bounds{0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}
)

// histogram has a last bucket for what lies beyond its bounds.
type histogram struct {
	counts [len(bounds{}) + 1]uint64
	sum    float64
}

func (h *histogram) observe(bounds *bounds, length time.Duration) {
	seconds := max(length, 0).Seconds()
	bucket, _ := slices.BinarySearch(bounds[:], seconds)
	h.counts[bucket]++
	h.sum += seconds
}

var verdicts = [...]schema.JobState{schema.JobSucceeded, schema.JobFailed, schema.JobTimedOut, schema.JobCancelled, schema.JobExpired}

type queueCounts struct {
	submitted uint64
	// finished is in the order of verdicts.
	finished                  [len(verdicts)]uint64
	preempted, enforced, lost uint64
	waits                     histogram
}

// Meter counts what happens in one term of a leader. It takes no lock, so it is for one
// goroutine.
type Meter struct {
	// Since is the start of the term, and NextJob the first id that has not been counted as submitted.
	Since           time.Time
	NextJob         schema.JobID
	queues          map[schema.QueueName]*queueCounts
	passes, commits histogram
}

func (m *Meter) queue(name schema.QueueName) *queueCounts {
	counts := m.queues[name]
	if counts == nil {
		if m.queues == nil {
			m.queues = map[schema.QueueName]*queueCounts{}
		}
		counts = new(queueCounts)
		m.queues[name] = counts
	}
	return counts
}

// JobChanged counts a job that is new or has just finished. It takes jobs in the order of their ids.
func (m *Meter) JobChanged(job *schema.Job, justFinished bool) {
	if job.ID >= m.NextJob {
		m.NextJob = job.ID + 1
		m.queue(job.Spec.Queue).submitted++
	}
	if justFinished {
		m.queue(job.Spec.Queue).finished[slices.Index(verdicts[:], job.Verdict)]++
	}
}

// Happened counts a job's wait for its first task, an eviction, or an end that no one saw.
func (m *Meter) Happened(event scheduler.Event, job *schema.Job, now time.Time) {
	switch id := event.Attempt; {
	case event.Kind == scheduler.Placed && id.Task == 0 && id.Number == 1:
		m.queue(job.Spec.Queue).waits.observe(&waitBounds, now.Sub(job.WaitingSince()))
	case event.Kind == scheduler.Ended && event.Record.Exit.Kind == schema.ExitLost:
		m.queue(job.Spec.Queue).lost++
	case event.Kind == scheduler.StopAsked:
		switch attempt := jobs.AttemptNumbered(&job.Tasks[id.Task], id.Number); {
		case attempt == nil, attempt.Stop.Cause != schema.StopEvicted:
		case attempt.Stop.For != 0:
			m.queue(job.Spec.Queue).preempted++
		default:
			m.queue(job.Spec.Queue).enforced++
		}
	}
}

// Scheduled notes how long the scheduler took to decide on one round's news.
func (m *Meter) Scheduled(length time.Duration) { m.passes.observe(&loopBounds, length) }

// Committed notes how long etcd took to make a batch durable.
func (m *Meter) Committed(length time.Duration) { m.commits.observe(&loopBounds, length) }

// KeepOnly forgets the queues that a configuration does not have.
func (m *Meter) KeepOnly(spec *schema.Spec) {
	queues := spec.EffectiveQueues()
	maps.DeleteFunc(m.queues, func(name schema.QueueName, _ *queueCounts) bool {
		_, kept := queues[name]
		return !kept
	})
}

// Clone returns a copy for another goroutine.
func (m *Meter) Clone() Meter {
	clone := *m
	clone.queues = make(map[schema.QueueName]*queueCounts, len(m.queues))
	for name, counts := range m.queues {
		clone.queues[name] = new(*counts)
	}
	return clone
}
