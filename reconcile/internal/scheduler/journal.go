package scheduler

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
}

// EventKind says which step an Event is.
type EventKind int

// The steps of an attempt.
const (
	Placed EventKind = iota
	Started
	StopAsked
	Ended
)

// journal collects what has happened since the last TakeChanges.
type journal struct {
	changes map[schema.JobID]*Change
	events  []Event
}

// TakeChanges returns the jobs that have changed since the last call, by id, and the events in order.
func (s *Scheduler) TakeChanges() ([]Change, []Event) {
	taken := s.journal
	s.journal = journal{}
	changes := make([]Change, 0, len(taken.changes))
	for _, change := range taken.changes {
		slices.Sort(change.Tasks)
		change.Tasks = slices.Compact(change.Tasks)
		changes = append(changes, *change)
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Job.ID, b.Job.ID) })
	return changes, taken.events
}

func (j *journal) change(record *schema.Job) *Change {
	if j.changes == nil {
		j.changes = make(map[schema.JobID]*Change)
	}
	if j.changes[record.ID] == nil {
		j.changes[record.ID] = &Change{Job: record}
	}
	return j.changes[record.ID]
}

func (j *journal) jobChanged(record *schema.Job) { j.change(record).Header = true }

// reservedChanged is called while Reserved is at its longer, before or after the change.
func (j *journal) reservedChanged(record *schema.Job) {
	change := j.change(record)
	change.Header, change.MostReserved = true, max(change.MostReserved, len(record.Reserved))
}

func (j *journal) taskChanged(record *schema.Job, index int) {
	change := j.change(record)
	change.Tasks = append(change.Tasks, index)
}

func (j *journal) happened(kind EventKind, a *attempt) {
	j.taskChanged(a.job.Job, a.index)
	j.events = append(j.events, Event{Kind: kind, Attempt: a.id(), Allocation: a.task().Attempt.Allocation})
}
