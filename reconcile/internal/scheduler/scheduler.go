// Package scheduler decides where and when tasks run, and owns the life of every live job.
//
// It is pure: it has no clock, randomness, goroutine or I/O, and no result depends on the
// order of a map. Its caller tells it of each change, calls Schedule, and carries out what
// TakeChanges returns. Everything beyond the Snapshot is an index, so a scheduler that is
// built from a snapshot decides as the one that made it.
package scheduler

import (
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
	// isLoading puts off measure, so that a node is not measured anew for each of its tasks.
	isLoading bool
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
	s := loading(snapshot.Spec, snapshot.Nodes, newMix(snapshot.Mix), len(snapshot.Jobs))
	for index := range snapshot.Jobs {
		s.indexJob(new(copyJob(&snapshot.Jobs[index])))
	}
	s.finishLoading()
	return s
}

// loading returns a scheduler that is ready to index so many jobs. finishLoading must follow.
func loading(spec *schema.Spec, nodes []schema.Node, mix mix, jobs int) *Scheduler {
	s := &Scheduler{
		spec: spec, axes: vector.NewAxes(spec), layout: layout.New(spec), mix: mix, isLoading: true,
		nodes: make(map[schema.NodeName]*node, len(nodes)), jobs: make(map[schema.JobID]*job, jobs),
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

func (s *Scheduler) finishLoading() {
	s.isLoading = false
	for _, p := range s.partitions {
		for _, n := range p.nodes {
			s.measure(n)
		}
	}
}

// Spec returns the live configuration.
func (s *Scheduler) Spec() *schema.Spec { return s.spec }

// Snapshot returns a copy of the state that another goroutine may use.
func (s *Scheduler) Snapshot() schema.Snapshot {
	snapshot := schema.Snapshot{Spec: s.spec, Nodes: s.nodeRecords(), Jobs: make([]schema.Job, len(s.jobs)), Mix: s.mix.stored}
	for index, record := range s.Jobs() {
		snapshot.Jobs[index] = copyJob(record)
	}
	return snapshot
}

// copyJob copies the parts of a job that the scheduler changes in place.
func copyJob(record *schema.Job) schema.Job {
	clone := *record
	clone.Tasks, clone.Reserved = slices.Clone(record.Tasks), slices.Clip(record.Reserved)
	return clone
}

func (s *Scheduler) nodeRecords() []schema.Node {
	records := make([]schema.Node, len(s.nodes))
	for index, name := range slices.Sorted(maps.Keys(s.nodes)) {
		records[index] = s.nodes[name].Node
	}
	return records
}

// Submit adds a job that has its id, a canonical spec and its time of submission.
// A declared job waits until the older declared jobs of its name have ended.
func (s *Scheduler) Submit(record schema.Job) {
	s.noteInput()
	j := s.indexJob(new(copyJob(&record)))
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
	ids := slices.AppendSeq(make([]schema.JobID, 0, len(s.jobs)), maps.Keys(s.jobs))
	slices.Sort(ids)
	records := make([]*schema.Job, len(ids))
	for index, id := range ids {
		records[index] = s.jobs[id].Job
	}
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
