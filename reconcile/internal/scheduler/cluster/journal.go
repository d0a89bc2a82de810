package cluster

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// Change says what must be stored of one job.
type Change struct {
	// Job is read only. Once it has finished, it is the caller's to keep.
	Job *schema.Job
	// Header says that a field other than Tasks and Reserved has changed.
	Header bool
	// Tasks holds the indexes of the tasks that have changed, in ascending order.
	Tasks []int
	// MostReserved, if not 0, says that Reserved has changed, and how long it has been at most.
	MostReserved int
}

// Event is one step in the life of an attempt.
type Event struct {
	Kind       EventKind
	Attempt    schema.AttemptID
	Allocation schema.Allocation
	// Record and Pool are set for Ended and ChargeDue. They are the attempt and its node's pool as
	// they were then. Both may have changed since.
	Record *schema.Attempt
	Pool   schema.PoolName
}

// EventKind says which step an Event is.
type EventKind int

// The steps of an attempt.
const (
	Placed EventKind = iota
	Started
	StopAsked
	Ended
	// Reinstated follows the Ended of an attempt whose node was lost. It will end once more.
	Reinstated
	// ChargeDue is an attempt that runs on, and forgets its stints: its time so far must be charged now.
	ChargeDue
)

// journal collects what has happened since it was last taken.
type journal struct {
	// changes are in the order of their first change, which is mostly that of their ids.
	changes   []Change
	positions map[schema.JobID]int
	events    []Event
	// nodes holds those for TakeNodes.
	nodes map[schema.NodeName]struct{}
}

func (j *journal) take() ([]Change, []Event) {
	taken := *j
	*j = journal{nodes: j.nodes}
	for index := range taken.changes {
		change := &taken.changes[index]
		slices.Sort(change.Tasks)
		change.Tasks = slices.Compact(change.Tasks)
	}
	slices.SortFunc(taken.changes, func(a, b Change) int { return cmp.Compare(a.Job.ID, b.Job.ID) })
	return taken.changes, taken.events
}

// change is valid until the next call.
func (j *journal) change(record *schema.Job) *Change {
	if position, isKnown := j.positions[record.ID]; isKnown {
		return &j.changes[position]
	}
	if j.positions == nil {
		j.positions = map[schema.JobID]int{}
	}
	j.positions[record.ID] = len(j.changes)
	j.changes = append(j.changes, Change{Job: record})
	return &j.changes[len(j.changes)-1]
}

func (j *journal) nodeChanged(name schema.NodeName) {
	if j.nodes == nil {
		j.nodes = map[schema.NodeName]struct{}{}
	}
	j.nodes[name] = struct{}{}
}

func (j *journal) jobChanged(record *schema.Job) { j.change(record).Header = true }

// reservedChanged is called while Reserved is at its longer, before or after the change.
func (j *journal) reservedChanged(record *schema.Job) {
	change := j.change(record)
	change.Header = true
	change.MostReserved = max(change.MostReserved, len(record.Reserved))
}

func (j *journal) taskChanged(record *schema.Job, index int) {
	change := j.change(record)
	change.Tasks = append(change.Tasks, index)
}

func (j *journal) happened(kind EventKind, a *Attempt) {
	j.taskChanged(a.Job.Job, a.Index)
	event := Event{Kind: kind, Attempt: a.ID(), Allocation: a.Record().Allocation}
	if kind == Ended || kind == ChargeDue {
		event.Record = new(*a.Record())
		event.Pool = a.Node.Pool
	}
	j.events = append(j.events, event)
}
