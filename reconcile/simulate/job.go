package simulate

import (
	"cmp"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// job is a Job while it is live. Its cancelledAt means something only while it is in the heap.
type job struct {
	heap.Slot
	*Job
	id          schema.JobID
	queue       *account
	cancelledAt time.Time
	// A service would take an exit for a reason to restart, so it has no duration here and no
	// timeLimit: the scheduler's own timer stops it.
	isService bool
	// saved is nil unless a time limit requeues its tasks. It then holds how much of its duration each has behind it.
	saved map[int]schema.Duration
	// timeLimit is 0 where there is none.
	timeLimit schema.Duration
	started   bool
}

// workLeft is durationOf, less what the task has saved.
func (j *job) workLeft(task int) *schema.Duration {
	duration := j.durationOf(task)
	if duration == nil || j.saved[task] == 0 {
		return duration
	}
	return new(*duration - j.saved[task])
}

// Before implements heap.Item.
func (j *job) Before(other *job) bool {
	return cmp.Or(j.cancelledAt.Compare(other.cancelledAt), cmp.Compare(j.id, other.id)) < 0
}

func (j *job) label() string { return (&schema.Job{ID: j.id, Name: j.Name}).Label() }

// durationOf returns nil for a task that does not end by itself.
func (j *job) durationOf(task int) *schema.Duration {
	switch {
	case j.isService:
		return nil
	case task < len(j.TaskDurations):
		return j.TaskDurations[task]
	default:
		return j.Duration
	}
}

func (s *simulation) arrive(next *Job) {
	s.ledger.jobs.Submitted++
	j := &job{Job: next, id: schema.JobID(s.ledger.jobs.Submitted)}
	s.emit(Submit, j, nil, "")
	spec, err := s.admit(next)
	if err != nil {
		if spec.Queue == "" {
			spec.Queue = s.Spec.DefaultQueue()
		}
		s.ledger.reject(j.label(), spec.Queue, err.Error())
		s.emit(Reject, j, nil, err.Error())
		rejected := &schema.Job{ID: j.id, Name: j.Name, Spec: new(schema.JobSpec), Verdict: schema.JobCancelled, EndedAt: s.now}
		s.order.keep(rejected)
		s.scheduler.Announce(s.now, rejected)
		return
	}
	record := schema.Job{ID: j.id, Name: j.Name, Declared: j.isCurrent(), ByAdmin: true, SubmittedAt: s.now}
	s.joinRollout(next, &record, &spec)
	s.jobs[j.id], j.queue = j, s.ledger.queues[spec.Queue]
	j.queue.jobs++
	if j.isService = spec.Restart == schema.RestartAlways; !j.isService {
		j.timeLimit = s.Spec.TimeLimitOf(&spec)
	}
	if spec.OnTimeLimit == schema.RequeueOnTimeLimit {
		j.saved = map[int]schema.Duration{}
	}
	if j.CancelAfter != nil {
		j.cancelledAt = j.CancelAfter.After(s.now)
		s.cancellations.Put(j)
	}
	if s.Start.IsZero() {
		spec.Begin = 0
	}
	if j.BeginAfter != nil {
		spec.Begin = schema.MomentOf(j.BeginAfter.After(s.now))
	}
	record.Spec, record.Dependencies = &spec, s.order.dependenciesOf(j.id)
	s.scheduler.Submit(record)
}

// cancel spares a job that has ended in this instant.
func (s *simulation) cancel(j *job) {
	s.cancellations.Remove(j)
	if s.scheduler.Job(j.id) != nil {
		s.emit(Cancel, j, nil, "")
		s.scheduler.Cancel(s.now, j.id, "cancelled")
	}
}

// retire counts a job that has ended.
func (s *simulation) retire(record *schema.Job) {
	j, counts := s.jobs[record.ID], &s.ledger.jobs
	delete(s.jobs, record.ID)
	s.order.keep(record)
	s.cancellations.Remove(j)
	switch record.Verdict {
	case schema.JobExpired:
		counts.Expired++
		j.queue.expired++
		s.emit(Expire, j, nil, record.Message)
		return
	case schema.JobCancelled:
		counts.Cancelled++
		if _, isBroken := record.BrokenDependency(); isBroken {
			s.emit(Cancel, j, nil, record.Message)
		}
	case schema.JobFailed:
		counts.Failed++
	case schema.JobTimedOut:
		counts.TimedOut++
	}
	counts.Finished++
}
