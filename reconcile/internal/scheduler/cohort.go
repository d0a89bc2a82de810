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

// glance is what a reading needs of a job. Taking many in one tight loop lets the processor fetch
// their memory side by side, which is most of a reading's time.
type glance struct {
	*settings
	job          *job
	id           schema.JobID
	user         schema.UserName
	submittedAt  time.Time
	waitingTasks int
	runs         bool
	// isOrdinary says that nothing of its own bears on why it waits.
	isOrdinary bool
}

func (s *Scheduler) glances(yield func(*glance) bool) {
	var taken [64]glance
	for jobs := range slices.Chunk(slices.AppendSeq(make([]*job, 0, len(s.jobs)), maps.Values(s.jobs)), len(taken)) {
		for index, j := range jobs {
			taken[index].job, taken[index].settings, taken[index].id = j, j.settings, j.ID
		}
		for index, j := range jobs {
			g := &taken[index]
			g.user, g.submittedAt, g.waitingTasks, g.runs = j.Spec.User, j.SubmittedAt, j.waitingTasks(), len(j.attempts) > 0
			g.isOrdinary = len(j.Tasks) == 0 && j.Reservation == "" && !j.Declared
		}
		for index := range jobs {
			if !yield(&taken[index]) {
				return
			}
		}
	}
}

func (s *Scheduler) cohortOf(g *glance) cohortKey {
	key := cohortKey{queue: g.queue, shape: g.shape, refusal: g.refusal}
	if g.queue.nearest(func(q *queue) bool { return q.userLimit != nil }) != nil {
		key.user = g.user
	}
	if j := g.job; !g.isOrdinary && (len(j.Tasks) > 0 || j.Reservation != "" || s.predecessor(j) != nil) {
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
	for g := range s.glances {
		if g.queue == nil { // It was removed with its queue, and is stopping.
			continue
		}
		places[g.queue].count(g)
		if g.waitingTasks == 0 {
			continue
		}
		clear(need)
		need.Add(g.shape.request.Need, g.waitingTasks)
		demands.of(g.branch, len(need)).Waiting.AddCapped(need)
		key := s.cohortOf(g)
		cohort := cohorts[key]
		if cohort == nil {
			cohort = &Cohort{Queue: g.queue.name}
			cohorts[key] = cohort
		}
		cohort.Jobs = append(cohort.Jobs, g.id)
	}
	return queues, orderByShape(cohorts)
}

func (q *QueueReading) count(g *glance) {
	if g.runs {
		q.RunningJobs++
		return
	}
	since := g.submittedAt
	for index := range g.job.Tasks {
		if exit := g.job.Tasks[index].Attempt.Exit; exit != nil && exit.At.After(since) {
			since = exit.At
		}
	}
	q.PendingJobs++
	q.PendingSince = sooner(q.PendingSince, since)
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
