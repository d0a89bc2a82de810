// Package cluster holds the nodes, the live jobs and the queues, and what each of them uses.
//
// It decides nothing. Other packages read its fields, and change them only through the methods of
// Cluster, each of which keeps the sums right, records what must be stored in the journal, and
// tells caches what has changed (see Versions and ChangedSince). To ask "what if", they use a Trial.
//
// Every sum is kept for two moments. vector.Now counts each task that holds room. vector.Later
// leaves out the tasks that are stopping, and counts the jobs that have claimed their room.
package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/layout"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/meter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/mix"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Cluster is a snapshot, indexed. It is not safe for concurrent use.
type Cluster struct {
	Spec   *schema.Spec
	Axes   vector.Axes
	Queues map[schema.QueueName]*Queue
	// Partitions starts with the shared capacity. The rest are ordered by name.
	Partitions []*Partition
	Nodes      map[schema.NodeName]*Node
	Jobs       map[schema.JobID]*Job
	// Census counts the tasks that rules about neighbours could count.
	Census   neighbours.Census
	Failures *failures.Log
	Mix      mix.Mix
	Versions Versions
	Activity Activity
	// HoldChanges counts the holds that have come or gone.
	HoldChanges int
	// Calendar has the windows of maintenance and reservations.
	Calendar *calendar.Calendar
	// CacheLimit may be changed at any time.
	CacheLimit CacheLimit

	layout  *layout.Layout
	classes classIndex
	cards   cards
	byID    jobList
	meters  meters
	// disabledUsers is in order, and is replaced rather than changed.
	disabledUsers []schema.UserName
	// now is that of the last SetTime.
	now time.Time
	// slots counts the nodes that there have ever been.
	slots int
	// declared holds the live declared jobs of each name, oldest first.
	declared map[schema.JobName][]*Job
	// rolling holds the jobs that are Rolling, by id, and rolloutsDue is their timer.
	rolling     []*Job
	rolloutsDue time.Time
	// reserving holds the jobs that have each kind of reservation, by id.
	reserving map[schema.Reservation][]*Job
	// evictors holds the jobs whose Evictions is not 0.
	evictors map[*Job]struct{}
	// lastTurn is the calendar's input that they have been told of.
	lastTurn time.Time
	// timers fire before a pass, and deadlines after it.
	timers, deadlines heap.Heap[*Timer]
	order             order
	changes           changeLog
	journal           journal
	mark              Mark
	unproven          unproven
	onJobChange       func(*Job)
	// isLoading puts off measure, so that a node is not measured anew for each of its tasks.
	isLoading bool
	isSettled bool
	// hasNewGuarantees says that ResolveShares has work even if the capacity is the same.
	hasNewGuarantees bool
}

// New indexes a valid configuration, and the nodes and live jobs under it. It changes nothing in the snapshot.
func New(snapshot schema.Snapshot, limit CacheLimit) *Cluster {
	return load(snapshot.Spec, contentsOf(snapshot), limit)
}

// contents is all of a cluster but its configuration.
type contents struct {
	nodes []schema.Node
	// jobs are ordered by id.
	jobs          []*schema.Job
	mix           mix.Mix
	book          *meter.Book
	disabledUsers []schema.UserName
}

func contentsOf(snapshot schema.Snapshot) contents {
	return contents{snapshot.Nodes, copyJobs(snapshot.Jobs), mix.New(snapshot.Mix), meter.NewBook(snapshot.Meters), snapshot.DisabledUsers}
}

// load keeps the jobs' records.
func load(spec *schema.Spec, from contents, limit CacheLimit) *Cluster {
	nodes, jobs := from.nodes, from.jobs
	c := &Cluster{
		Spec: spec, Axes: vector.NewAxes(spec), Mix: from.mix, CacheLimit: limit, disabledUsers: from.disabledUsers,
		Nodes:       make(map[schema.NodeName]*Node, len(nodes)),
		Jobs:        make(map[schema.JobID]*Job, len(jobs)),
		layout:      layout.New(spec),
		classes:     newClassIndex(),
		cards:       cards{nodes: map[card]int{}},
		declared:    map[schema.JobName][]*Job{},
		reserving:   map[schema.Reservation][]*Job{},
		evictors:    map[*Job]struct{}{},
		order:       order{dependants: dependants{}, taskDependants: dependants{}},
		onJobChange: func(*Job) {},
		isLoading:   true,
	}
	c.Failures = failures.NewLog(c.failuresChanged)
	c.Queues = newQueues(spec, c.Axes)
	c.Partitions = newPartitions(spec, c.Axes, c.Queues)
	c.resolveQueueLimits()
	c.setCalendar()
	c.meters = newMeters(spec, c.Queues)
	c.setBook(from.book)
	for _, record := range nodes {
		c.indexNode(record)
	}
	c.followCards()
	for _, record := range jobs {
		c.indexJob(record)
	}
	c.isLoading = false
	for _, p := range c.Partitions {
		for _, n := range p.Nodes {
			c.measure(n)
		}
	}
	return c
}

// SetTime brings all that depends on the time up to date: past use, allowances and windows.
// It changes nothing that must be stored.
func (c *Cluster) SetTime(now time.Time) {
	if now.Before(c.now) {
		c.meters.areRead = false
	}
	c.now = now
	c.readPasts()
	if m := &c.meters; !m.areRead || !m.due.IsZero() && !m.due.After(now) {
		c.readAllowances()
	}
	c.readCalendar()
}

// Snapshot returns a copy of the state that another goroutine may use.
func (c *Cluster) Snapshot() schema.Snapshot {
	snapshot := schema.Snapshot{Spec: c.Spec, Nodes: c.nodeRecords(), Jobs: make([]schema.Job, len(c.Jobs)), Mix: c.Mix.Stored, Meters: c.meters.book.All()}
	snapshot.DisabledUsers = c.disabledUsers
	for index, j := range c.JobsByID() {
		snapshot.Jobs[index] = copyJob(j.Job)
	}
	return snapshot
}

// copyJob copies the parts of a job that change in place.
func copyJob(record *schema.Job) schema.Job {
	clone := *record
	clone.Tasks = slices.Clone(record.Tasks)
	clone.Reserved = slices.Clip(record.Reserved)
	return clone
}

func copyJobs(records []schema.Job) []*schema.Job {
	clones := make([]*schema.Job, len(records))
	for index := range records {
		clones[index] = new(copyJob(&records[index]))
	}
	return clones
}

// JobRecords returns the records of the live jobs, by id.
func (c *Cluster) JobRecords() []*schema.Job {
	records := make([]*schema.Job, len(c.Jobs))
	for index, j := range c.JobsByID() {
		records[index] = j.Job
	}
	return records
}

// NodesByName returns every node.
func (c *Cluster) NodesByName() []*Node {
	nodes := make([]*Node, len(c.Nodes))
	for index, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		nodes[index] = c.Nodes[name]
	}
	return nodes
}

func (c *Cluster) nodeRecords() []schema.Node {
	records := make([]schema.Node, len(c.Nodes))
	for index, n := range c.NodesByName() {
		records[index] = n.Record()
	}
	return records
}
