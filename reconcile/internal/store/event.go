package store

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// EventID numbers the events of both trails in the order in which they happened, from 1.
type EventID int64

// EventKind says what has happened. A kind that a release does not know is shown as it is.
type EventKind string

// Event is one entry of a Trail.
type Event struct {
	ID   EventID
	At   Milliseconds
	Kind EventKind
	// By is who acted, and User whose job or token it was.
	By, User schema.UserName
	Job      schema.JobID
	Name     schema.JobName
	Node     schema.NodeName
	Message  string
}

// eventsRecord holds events by column, as a chargesRecord holds charges.
type eventsRecord struct {
	// ID, At and Job are each the difference from the event before.
	ID      []EventID         `json:"id"`
	At      []Milliseconds    `json:"at"`
	Job     []int64           `json:"job"`
	Kind    []string          `json:"kind"`
	By      []schema.UserName `json:"by"`
	User    []schema.UserName `json:"user"`
	Name    []schema.JobName  `json:"name"`
	Node    []schema.NodeName `json:"node"`
	Message []string          `json:"message"`
}

func newEventsRecord(events []Event) (record eventsRecord) {
	var previous Event
	for _, event := range events {
		record.ID = append(record.ID, event.ID-previous.ID)
		record.At = append(record.At, event.At-previous.At)
		record.Job = append(record.Job, int64(event.Job-previous.Job))
		record.Kind = append(record.Kind, string(event.Kind))
		record.By = append(record.By, event.By)
		record.User = append(record.User, event.User)
		record.Name = append(record.Name, event.Name)
		record.Node = append(record.Node, event.Node)
		record.Message = append(record.Message, event.Message)
		previous = event
	}
	return record
}

func decodeEvents(key string, value []byte) ([]Event, error) {
	r, err := decode[eventsRecord](key, value)
	if err != nil {
		return nil, err
	}
	lengths := []int{len(r.ID), len(r.At), len(r.Job), len(r.Kind), len(r.By), len(r.User), len(r.Name), len(r.Node), len(r.Message)}
	if slices.Min(lengths) != slices.Max(lengths) || len(r.ID) == 0 {
		return nil, fmt.Errorf("%w: the columns of %s do not agree", ErrDamaged, key)
	}
	events := make([]Event, len(r.ID))
	var previous Event
	for index := range events {
		events[index] = Event{
			ID: previous.ID + r.ID[index], At: previous.At + r.At[index], Job: previous.Job + schema.JobID(r.Job[index]),
			Kind: EventKind(r.Kind[index]), By: r.By[index], User: r.User[index], Name: r.Name[index], Node: r.Node[index], Message: r.Message[index],
		}
		previous = events[index]
	}
	return events, nil
}
