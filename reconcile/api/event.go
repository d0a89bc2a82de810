package api

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// EventsRoute takes an EventQuery in its parameters, and answers with an EventPage.
const EventsRoute Route = "GET /v1/events"

// EventID numbers events in the order in which they happened, from 1. A restore skips some.
type EventID int64

// EventKind says what has happened. A newer server may have more kinds.
type EventKind string

// The acts, each of which has a By.
const (
	EventApply EventKind = "apply"
	// EventSubmit is only for a job that runs as another user.
	EventSubmit  EventKind = "submit"
	EventCancel  EventKind = "cancel"
	EventUpdate  EventKind = "update"
	EventRequeue EventKind = "requeue"
	EventSignal  EventKind = "signal"
	EventEnter   EventKind = "enter"
	EventDrain   EventKind = "drain"
	EventResume  EventKind = "resume"
	EventRemove  EventKind = "remove"
	EventClear   EventKind = "clear"
	EventExport  EventKind = "export"
	EventBackup  EventKind = "backup"
	EventRestore EventKind = "restore"
	EventToken   EventKind = "token"
	EventCA      EventKind = "ca"
)

// What happens to jobs and nodes. The Message of an EventEnd starts with the job's state.
const (
	EventEnd      EventKind = "end"
	EventEviction EventKind = "eviction"
	// EventFault is a task that its node has lost or could not start, or whose epilog keeps its devices out of use.
	EventFault EventKind = "fault"
	// EventPause is a job that the scheduler has paused, for its prolog, its epilog or its idle GPUs.
	EventPause EventKind = "pause"
	// EventNode is a node that is lost or back, or whose health check fails or passes again.
	EventNode EventKind = "node"
)

// IsAct reports whether someone has done it.
func (k EventKind) IsAct() bool {
	return !slices.Contains([]EventKind{EventEnd, EventEviction, EventFault, EventPause, EventNode}, k)
}

// Event is something that has happened to the cluster or to a job.
type Event struct {
	ID   EventID   `json:"id"`
	At   time.Time `json:"at"`
	Kind EventKind `json:"kind"`
	// By is who acted, and User whose job or token it was.
	By      schema.UserName `json:"by,omitempty"`
	User    schema.UserName `json:"user,omitempty"`
	Job     schema.JobID    `json:"job,omitzero"`
	JobName schema.JobName  `json:"job_name,omitempty"`
	Node    schema.NodeName `json:"node,omitempty"`
	Message string          `json:"message"`
}

// MaxEventsPerPage bounds an EventPage.
const MaxEventsPerPage = 10_000

// EventQuery asks for the newest events that meet all of its conditions, and that the caller may see.
type EventQuery struct {
	// User is the one who acted or the one concerned. Mine stands for the caller.
	User schema.UserName
	Mine bool
	// Job is an id or a name.
	Job   string
	Node  schema.NodeName
	Since time.Time
	// After and Before, if not 0, leave out the events up to one id, and from another on.
	After, Before EventID
	// Limit is at most MaxEventsPerPage, which is also what 0 means.
	Limit int
	// Wait holds the answer, for at most LongPoll, until it has an event.
	Wait bool
}

// EventPage is some events in the order of their ids.
type EventPage struct {
	Events []Event `json:"events"`
	// Last is the id of the cluster's newest event, and so the After of a query for what follows.
	Last EventID `json:"last"`
}
