// Package scheduler decides where and when tasks run, and owns the life of every live job.
//
// It is pure: it has no clock, randomness, goroutine or I/O, and no result depends on the
// order of a map. Its caller tells it of each change, calls Schedule, and carries out what
// TakeChanges returns. Everything beyond the Snapshot is an index, so a scheduler that is
// built from a snapshot decides as the one that made it.
package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/layout"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Scheduler is the indexed state of a cluster. It is not safe for concurrent use.
type Scheduler struct {
	spec   *schema.Spec
	axes   vector.Axes
	layout *layout.Layout
	queues map[schema.QueueName]*queue
	// partitions starts with the shared capacity. The rest are ordered by name.
	partitions []*partition
	nodes      map[schema.NodeName]*node
	// slots counts the nodes that there have ever been.
	slots int
	jobs  map[schema.JobID]*job
	// declared holds the live declared jobs of each name, oldest first.
	declared map[schema.JobName][]*job
	shapes   map[shapeKey]*shape
	filters  map[filterKey]*filter
	census   neighbours.Census
	mix      mix
	cache    cache
	// reserving holds the jobs that have each kind of reservation, by id.
	reserving map[schema.Reservation][]*job
	// evictors holds the jobs whose Evictions is not 0.
	evictors map[*job]struct{}
	// timers fire before a pass, and deadlines after it.
	timers, deadlines heap.Heap[*timer]
	// inventory counts the lasting changes of nodes, and so dates what is cached about them.
	inventory int
	// settled says that nothing has changed since the last pass. Even so, one is due at wake,
	// unless that is zero.
	settled  bool
	wake     time.Time
	progress progress
	journal  journal
}

// New builds a scheduler from a valid configuration, and the nodes and live jobs under it.
// It changes nothing in the snapshot.
func New(snapshot schema.Snapshot) *Scheduler {
	s := empty(snapshot.Spec, snapshot.Nodes, newMix(snapshot.Mix))
	for _, record := range snapshot.Jobs {
		s.indexJob(cloneJob(&record))
	}
	return s
}

func empty(spec *schema.Spec, nodes []schema.Node, mix mix) *Scheduler {
	s := &Scheduler{
		spec: spec, axes: vector.NewAxes(spec), layout: layout.New(spec), mix: mix,
		nodes: make(map[schema.NodeName]*node, len(nodes)), jobs: make(map[schema.JobID]*job),
		declared: make(map[schema.JobName][]*job), shapes: make(map[shapeKey]*shape), filters: make(map[filterKey]*filter),
		reserving: make(map[schema.Reservation][]*job), evictors: make(map[*job]struct{}),
	}
	s.buildQueues()
	s.buildPartitions()
	for _, record := range nodes {
		s.indexNode(record)
	}
	return s
}

// Spec returns the live configuration.
func (s *Scheduler) Spec() *schema.Spec { return s.spec }

// Snapshot returns a copy of the state that another goroutine may use.
func (s *Scheduler) Snapshot() schema.Snapshot {
	snapshot := schema.Snapshot{Spec: s.spec, Nodes: s.nodeRecords(), Jobs: make([]schema.Job, len(s.jobs)), Mix: s.mix.stored}
	for index, record := range s.Jobs() {
		snapshot.Jobs[index] = *cloneJob(record)
	}
	return snapshot
}

// cloneJob copies the parts of a job that the scheduler changes in place.
func cloneJob(record *schema.Job) *schema.Job {
	clone := *record
	clone.Tasks, clone.Reserved = slices.Clone(record.Tasks), slices.Clip(record.Reserved)
	return &clone
}

func (s *Scheduler) nodeRecords() []schema.Node {
	records := make([]schema.Node, len(s.nodes))
	for index, name := range slices.Sorted(maps.Keys(s.nodes)) {
		records[index] = s.nodes[name].Node
	}
	return records
}

// Reconfigure makes a valid configuration live. Updates holds the live jobs that change in
// place. Running tasks that it does not allow are left alone, or evicted, as on_violation says.
func (s *Scheduler) Reconfigure(now time.Time, spec *schema.Spec, updates map[schema.JobID]schema.JobSpec) {
	s.noteInput()
	for id := range updates {
		if j := s.jobs[id]; j != nil && j.Reservation != "" && updates[id].Replicas != j.Spec.Replicas {
			s.releaseAll(j)
		}
	}
	records, journal := s.Jobs(), s.journal
	*s = *empty(spec, s.nodeRecords(), s.mix)
	s.journal = journal
	var updated []*job
	for _, record := range records {
		update, isUpdated := updates[record.ID]
		hasNewLimit := isUpdated && update.TimeLimit != 0 && update.TimeLimit != record.Spec.TimeLimit
		if isUpdated {
			record.Spec = update
			s.journal.jobChanged(record)
		}
		j := s.indexJob(record)
		if isUpdated {
			updated = append(updated, j)
		}
		for _, a := range j.attempts {
			// A running task follows its job's own limit, and a queue's only if that is longer.
			if old := a.task().Attempt.TimeLimit; old != j.timeLimit && (hasNewLimit || j.timeLimit == 0 || old != 0 && old < j.timeLimit) {
				s.setTimeLimit(a)
			}
		}
	}
	for _, j := range updated {
		s.resize(now, j)
	}
	if spec.Cluster.OnViolation == schema.EvictViolators {
		s.evictViolators(now)
	}
}

// Submit adds a job that has its id, a canonical spec and its time of submission.
// A declared job waits until the older declared jobs of its name have ended.
func (s *Scheduler) Submit(record schema.Job) {
	s.noteInput()
	j := s.indexJob(cloneJob(&record))
	s.journal.jobChanged(j.Job)
	if s.mix.isOutdatedBy(j) {
		s.sampleMix(j.ID)
	}
}

// Job returns a live job, or nil. The caller must not change it, nor keep it past the next change.
func (s *Scheduler) Job(id schema.JobID) *schema.Job {
	if j := s.jobs[id]; j != nil {
		return j.Job
	}
	return nil
}

// Jobs returns the live jobs by id, on the same terms as Job.
func (s *Scheduler) Jobs() []*schema.Job {
	records := make([]*schema.Job, 0, len(s.jobs))
	for _, j := range s.jobs {
		records = append(records, j.Job)
	}
	slices.SortFunc(records, func(a, b *schema.Job) int { return cmp.Compare(a.ID, b.ID) })
	return records
}

// Place fires the timers that are due and places all that can be placed. It lets no job expire.
func (s *Scheduler) Place(now time.Time) {
	s.fire(now, &s.timers)
	s.settle(now)
}

// Schedule is Place, after which the jobs whose max_wait has ended expire.
func (s *Scheduler) Schedule(now time.Time) {
	s.Place(now)
	s.fire(now, &s.deadlines)
	// Others may have waited for a job that has just expired.
	s.settle(now)
}
