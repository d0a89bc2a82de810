package simulate

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// EventKind says what happened.
type EventKind string

// Submit, Reject, Expire and Cancel are about a job, and the others about a task. Finish and Evict mark
// the moment at which its room is free.
const (
	Submit EventKind = "submit"
	Reject EventKind = "reject"
	Expire EventKind = "expire"
	Cancel EventKind = "cancel"
	Start  EventKind = "start"
	Finish EventKind = "finish"
	Evict  EventKind = "evict"
)

// Event is one thing that happened.
type Event struct {
	// Time is in seconds from the start.
	Time float64   `json:"time"`
	Kind EventKind `json:"event"`
	// Job is the job's name, or its id if it has none. Names may repeat, and ids do not.
	Job string       `json:"job"`
	ID  schema.JobID `json:"id"`
	// Task is nil in an event about a job.
	*Task
	// Message says why a job was rejected or expired, or why a task was stopped.
	Message string `json:"message,omitempty"`
}

// Task is the task that an event is about, with its room.
type Task struct {
	Index int             `json:"task"`
	Node  schema.NodeName `json:"node"`
	// GPUs are indexes.
	GPUs []int `json:"gpus"`
	// Ports maps each of the job's ports to its first number.
	Ports   map[schema.PortName]schema.Port       `json:"ports"`
	Devices map[schema.Resource][]schema.DeviceID `json:"devices,omitempty"`
}

// emit reports an event about an attempt, or about its job if a is nil.
func (s *simulation) emit(kind EventKind, j *job, a *attempt, message string) {
	s.lastEvent = s.now
	if kind != Start && kind != Evict {
		s.lastProgress = s.now
	}
	if s.Event == nil || s.failure != nil {
		return
	}
	event := Event{Time: secondsBetween(s.origin, s.now), Kind: kind, Job: j.label(), ID: j.id, Message: message}
	if a != nil {
		event.Task = a.describe()
	}
	s.failure = s.Event(event)
}

// describe shares nothing with the scheduler.
func (a *attempt) describe() *Task {
	room := &a.allocation
	task := &Task{
		Index: a.job.Spec.IndexAt(a.id.Task), Node: room.Node, GPUs: make([]int, len(room.GPUs)),
		Ports: make(map[schema.PortName]schema.Port, len(room.Ports)), Devices: maps.Clone(room.Devices),
	}
	for position, gpu := range room.GPUs {
		task.GPUs[position] = gpu.Index
	}
	maps.Copy(task.Ports, room.Ports)
	for kind, ids := range task.Devices {
		task.Devices[kind] = slices.Clone(ids)
	}
	return task
}
