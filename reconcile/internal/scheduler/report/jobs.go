package report

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain"
	"github.com/clusterctl/clusterctl/schema"
)

// readJobs counts each queue's jobs, sorts the waiting ones into cohorts, and adds what they ask for to demands.
func readJobs(c *cluster.Cluster, demands demands) ([]QueueReading, []*explain.Cohort) {
	queues, byQueue := make([]QueueReading, 0, len(c.Queues)), make(map[*cluster.Queue]*QueueReading, len(c.Queues))
	for _, q := range c.Queues {
		queues = append(queues, QueueReading{Name: q.Name, Parent: q.Queue.Parent, State: q.State, IsLeaf: len(q.Children) == 0, Allowance: allowanceOf(c, q)})
		byQueue[q] = &queues[len(queues)-1]
	}
	cohorts, need := map[explain.CohortKey]*explain.Cohort{}, c.Axes.Zero()
	for j := range jobsInBatches(c) {
		if j.Queue == nil { // It was removed with its queue, and is stopping.
			continue
		}
		byQueue[j.Queue].count(j)
		if j.waitingTasks == 0 {
			continue
		}
		clear(need)
		need.Add(j.WaitingClass().NeedOf(j.waitingTasks))
		demands.of(j.Account, len(need)).Waiting.AddCapped(need)
		key := explain.CohortOf(c, j.job)
		cohort := cohorts[key]
		if cohort == nil {
			cohort = &explain.Cohort{Queue: j.Queue.Name}
			cohorts[key] = cohort
		}
		cohort.Jobs = append(cohort.Jobs, j.id)
	}
	return queues, orderByClass(cohorts)
}

// jobFacts is what a reading needs of every job.
type jobFacts struct {
	*cluster.Settings
	job          *cluster.Job
	id           schema.JobID
	waitingSince time.Time
	waitingTasks int
	isRunning    bool
}

// jobsInBatches yields the live jobs in no order. It reads many in one tight loop, which lets the
// processor fetch their memory side by side. Waiting for that is most of a reading's time.
func jobsInBatches(c *cluster.Cluster) iter.Seq[*jobFacts] {
	return func(yield func(*jobFacts) bool) {
		var batch [64]jobFacts
		for jobs := range slices.Chunk(slices.AppendSeq(make([]*cluster.Job, 0, len(c.Jobs)), maps.Values(c.Jobs)), len(batch)) {
			for index, j := range jobs {
				batch[index] = jobFacts{Settings: j.Settings, job: j, id: j.ID}
			}
			for index, j := range jobs {
				facts := &batch[index]
				facts.waitingSince, facts.waitingTasks, facts.isRunning = j.WaitingSince(), j.WaitingTasks(), len(j.Attempts) > 0
			}
			for index := range jobs {
				if !yield(&batch[index]) {
					return
				}
			}
		}
	}
}

func (q *QueueReading) count(j *jobFacts) {
	if j.isRunning {
		q.RunningJobs++
		if j.job.IsIdle() {
			q.IdleJobs++
		}
		return
	}
	q.PendingJobs++
	if j.job.Deferred { // It is not the cluster that keeps it waiting.
		return
	}
	since := j.waitingSince
	for index := range j.job.Tasks {
		if exit := j.job.Tasks[index].Attempt.Exit; exit != nil && exit.At.After(since) {
			since = exit.At
		}
	}
	q.PendingSince = cluster.Sooner(q.PendingSince, since)
}

// orderByClass keeps the cohorts of one class together, and puts the classes with the most jobs first.
func orderByClass(cohorts map[explain.CohortKey]*explain.Cohort) []*explain.Cohort {
	type group struct {
		cohorts []*explain.Cohort
		jobs    int
	}
	groups := map[*cluster.Class]group{}
	for key, cohort := range cohorts {
		alike := groups[key.Class]
		groups[key.Class] = group{append(alike.cohorts, cohort), alike.jobs + len(cohort.Jobs)}
	}
	ordered := make([]*explain.Cohort, 0, len(cohorts))
	for _, alike := range slices.SortedFunc(maps.Values(groups), func(a, b group) int { return cmp.Compare(b.jobs, a.jobs) }) {
		ordered = append(ordered, alike.cohorts...)
	}
	return ordered
}
