package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Cohort is waiting jobs whose reasons have the same code, so that one can be asked for all.
type Cohort struct {
	Queue schema.QueueName
	Jobs  []schema.JobID
}

// cohortKey is all that an Explainer looks at.
type cohortKey struct {
	queue   *queue
	shape   *shape
	refusal string
	// user is set only under a user_limit, and job only if it has a past or a reservation.
	user schema.UserName
	job  *job
}

func (s *Scheduler) cohortOf(j *job) cohortKey {
	key := cohortKey{queue: j.queue, shape: j.shape, refusal: j.refusal}
	if j.queue.nearest(func(q *queue) bool { return q.userLimit != nil }) != nil {
		key.user = j.Spec.User
	}
	if len(j.Tasks) > 0 || j.Reservation != "" || s.predecessor(j) != nil {
		key.job = j
	}
	return key
}

// readJobs also adds what the waiting tasks ask for to demands.
func (s *Scheduler) readJobs(demands demands) ([]QueueReading, []*Cohort) {
	queues, places := make([]QueueReading, 0, len(s.queues)), make(map[*queue]*QueueReading, len(s.queues))
	for _, q := range s.queues {
		queues = append(queues, QueueReading{Name: q.name, Parent: q.Parent, State: q.State, IsLeaf: len(q.children) == 0})
		places[q] = &queues[len(queues)-1]
	}
	cohorts, need := map[cohortKey]*Cohort{}, s.axes.Zero()
	for _, j := range s.jobs {
		if j.queue == nil { // It was removed with its queue, and is stopping.
			continue
		}
		places[j.queue].count(j)
		tasks := j.waitingTasks()
		if tasks == 0 {
			continue
		}
		clear(need)
		need.Add(j.shape.request.Need, tasks)
		demands.of(j.branch, len(need)).Waiting.AddCapped(need)
		key := s.cohortOf(j)
		cohort := cohorts[key]
		if cohort == nil {
			cohort = &Cohort{Queue: j.queue.name}
			cohorts[key] = cohort
		}
		cohort.Jobs = append(cohort.Jobs, j.ID)
	}
	return queues, orderByShape(cohorts)
}

func (q *QueueReading) count(j *job) {
	if len(j.attempts) > 0 {
		q.RunningJobs++
		return
	}
	q.PendingJobs++
	q.PendingSince = sooner(q.PendingSince, j.pendingSince())
}

// pendingSince is for a job with no task on a node.
func (j *job) pendingSince() time.Time {
	since := j.SubmittedAt
	for index := range j.Tasks {
		if exit := j.Tasks[index].Attempt.Exit; exit != nil && exit.At.After(since) {
			since = exit.At
		}
	}
	return since
}

func orderByShape(cohorts map[cohortKey]*Cohort) []*Cohort {
	type group struct {
		cohorts []*Cohort
		jobs    int
	}
	groups := map[*shape]group{}
	for key, cohort := range cohorts {
		alike := groups[key.shape]
		groups[key.shape] = group{append(alike.cohorts, cohort), alike.jobs + len(cohort.Jobs)}
	}
	ordered := make([]*Cohort, 0, len(cohorts))
	for _, alike := range slices.SortedFunc(maps.Values(groups), func(a, b group) int { return cmp.Compare(b.jobs, a.jobs) }) {
		ordered = append(ordered, alike.cohorts...)
	}
	return ordered
}

// CohortReason returns the code of a cohort's reason, and how many of its jobs that stands for.
// The scheduler may have changed since the reading: a job that no longer waits is passed over.
func (e *Explainer) CohortReason(cohort *Cohort) (code schema.ReasonCode, jobs int) {
	for passed, id := range cohort.Jobs {
		if reason, waits := e.Reason(id); waits {
			return reason.Code, len(cohort.Jobs) - passed
		}
	}
	return "", 0
}
