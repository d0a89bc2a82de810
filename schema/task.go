package schema

import (
	"fmt"
	"time"
)

// TaskState is where a task is in its life.
type TaskState string

// The states of a task. A pending task has had an attempt, and waits for the next.
const (
	TaskPending   TaskState = "pending"
	TaskStarting  TaskState = "starting"
	TaskRunning   TaskState = "running"
	TaskStopping  TaskState = "stopping"
	TaskSucceeded TaskState = "succeeded"
	TaskFailed    TaskState = "failed"
	TaskTimedOut  TaskState = "timed_out"
	TaskCancelled TaskState = "cancelled"
)

// HoldsRoom reports whether a task in this state has its allocation.
func (s TaskState) HoldsRoom() bool {
	return s == TaskStarting || s == TaskRunning || s == TaskStopping
}

// Task is one of a job's replicas.
type Task struct {
	// Index is the task's position. JobSpec.IndexAt turns it into the index that users know.
	Index int       `json:"index"`
	State TaskState `json:"state"`
	// Attempt is the newest attempt, and Earlier the last few before it, oldest first.
	Attempt Attempt   `json:"attempt"`
	Earlier []Attempt `json:"earlier,omitempty"`
	// Restarts counts how often the restart policy has run the task again, and Streak how
	// often since it last ran for a good while.
	Restarts int `json:"restarts,omitempty"`
	Streak   int `json:"streak,omitempty"`
	// TimeLimitRequeues counts how often it has been requeued after its time limit.
	TimeLimitRequeues int `json:"time_limit_requeues,omitempty"`
	// Misplacements counts the attempts in a row that a node could not start.
	Misplacements int `json:"misplacements,omitempty"`
	// FailedOn lists the last few nodes on which it has failed early, the latest last. A gang's is in its task 0.
	FailedOn []NodeName `json:"failed_on,omitempty"`
	// Awaits lists the jobs whose task with the same index has yet to succeed. The slice is replaced, and never changed.
	Awaits []JobID `json:"awaits,omitempty"`
	// Missed is the one of them whose task has ended otherwise, for which this task is cancelled.
	Missed JobID `json:"missed,omitempty"`
	// NotBefore is the end of its back-off.
	NotBefore time.Time `json:"not_before,omitzero"`
}

// AttemptID names one run of one task. Attempts are numbered from 1.
type AttemptID struct {
	Job    JobID `json:"job"`
	Task   int   `json:"task"`
	Number int   `json:"number"`
}

// String returns the id as in "42.0.1".
func (id AttemptID) String() string { return fmt.Sprintf("%d.%d.%d", id.Job, id.Task, id.Number) }

// Attempt is one run of a task.
type Attempt struct {
	Number int `json:"number"`
	Allocation
	// PlacedAt is by the leader's clock, and time limits count from it.
	PlacedAt time.Time `json:"placed_at"`
	// TimeLimit is 0 for none. A queue's limit that is lowered later does not change it.
	TimeLimit Duration `json:"time_limit,omitempty"`
	// StartedAt is by the node's clock. It is zero if no process has started.
	StartedAt time.Time `json:"started_at,omitzero"`
	// ReadyAt is when it passed its job's ready test, by the leader's clock, or zero.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Frozen is how long its node has kept it frozen, which does not count against its time limit.
	Frozen Duration `json:"frozen,omitempty"`
	// Pull is set while it waits for an image, and Pulled is how long it has waited in all. That does not count against its time limit.
	Pull   *Pull    `json:"pull,omitempty"`
	Pulled Duration `json:"pulled,omitempty"`
	// ReinstatedAt is when it last got its room back after its node was lost, by the leader's clock.
	// It stays zero if the attempt was not known to have started by then.
	ReinstatedAt time.Time `json:"reinstated_at,omitzero"`
	// Stints are the queues and pools that it has left while it ran, oldest first, until they are charged.
	Stints []Stint `json:"stints,omitempty"`
	// ChargedUntil is set if its time up to then has been charged already, since it had too many stints to keep.
	ChargedUntil time.Time `json:"charged_until,omitzero"`
	// Folder is the working directory that its node made for it, if the job names none.
	Folder string `json:"folder,omitempty"`
	// Signals are the last that users have sent it, oldest first. The slice is replaced, and never changed.
	Signals []SentSignal `json:"signals,omitempty"`
	// Idle is the rule that it meets by its node's last report, or zero. It is zero once the attempt is stopping.
	Idle IdleRule `json:"idle,omitzero"`
	// Stop is set once the scheduler has asked for the attempt to be stopped.
	Stop *Stop `json:"stop,omitempty"`
	// Exit is set once the attempt has ended.
	Exit *Exit `json:"exit,omitempty"`
}

// EndOf returns when the attempt will have run for a time limit, unless it is frozen for longer.
func (a *Attempt) EndOf(limit Duration) time.Time {
	return a.Frozen.After(limit.After(a.Pulled.After(a.PlacedAt)))
}

// Stint is a part of an attempt that was spent in one queue and one pool. It starts where the one before ends.
type Stint struct {
	Queue QueueName `json:"queue"`
	Pool  PoolName  `json:"pool,omitempty"`
	// Until is by the leader's clock.
	Until time.Time `json:"until"`
}

// Allocation is the room that one task has on one node.
type Allocation struct {
	Node NodeName `json:"node"`
	// Resources is what the task is charged.
	Resources Amount `json:"resources"`
	// GPUs are ordered by index. A fraction has the one GPU that it shares.
	GPUs    []GPUSlot               `json:"gpus,omitempty"`
	Devices map[Resource][]DeviceID `json:"devices,omitempty"`
	// Ports maps each of the job's ports to its first number.
	Ports map[PortName]Port `json:"ports,omitempty"`
	// MasterPort is a gang's meeting point. Only its task 0 has one.
	MasterPort Port `json:"master_port,omitempty"`
}

// GPUSlot is an allocated GPU, with the index that it had when it was handed out.
type GPUSlot struct {
	ID    DeviceID `json:"id"`
	Index int      `json:"index"`
}

// Stop is the scheduler's request to end an attempt.
type Stop struct {
	Cause   StopCause `json:"cause"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	Grace   Duration  `json:"grace"`
	// For is the job that an eviction makes room for, if any.
	For JobID `json:"for,omitempty"`
	// ByWindow marks an eviction for a maintenance or a reservation.
	ByWindow bool `json:"by_window,omitempty"`
}

// StopCause says why an attempt is stopped.
type StopCause string

// The causes of a stop.
const (
	// StopCancelled is a job that was cancelled, removed or replaced.
	StopCancelled StopCause = "cancelled"
	// StopSurplus is a task beyond the job's replicas.
	StopSurplus StopCause = "surplus"
	// StopTimeLimit is a task that has run for its time limit.
	StopTimeLimit StopCause = "time_limit"
	// StopRequeued is a task that a user has sent back to wait.
	StopRequeued StopCause = "requeued"
	// StopGang is a task whose gang has lost another.
	StopGang StopCause = "gang"
	// StopEvicted is a task whose room another job has claimed, that a new configuration does
	// not allow, or whose node an operator is emptying, or whose device is lost.
	StopEvicted StopCause = "evicted"
)

// Exit is how an attempt ended. It exists only once every process of the attempt is gone,
// or its node is lost. In the second case it is taken back if the attempt is reinstated.
type Exit struct {
	Kind ExitKind `json:"kind"`
	// Code is the exit code, or 128 plus the signal's number. A command that could not be
	// started has 127 if it was not found, and else 126. It means nothing for ExitLost.
	Code int `json:"code"`
	// OutOfMemory says that the kernel killed a process of it for passing its memory limit.
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Warned says that it exited by itself, and not with 0, after the warning of its time limit.
	Warned bool `json:"warned,omitempty"`
	// PrologFailed marks an ExitMisplaced for which the node's prolog is the cause.
	PrologFailed bool `json:"prolog_failed,omitempty"`
	// EpilogFailed says that the node's epilog has failed after it, so that its devices are out of use.
	EpilogFailed bool `json:"epilog_failed,omitempty"`
	// Message explains anything but a plain exit.
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at"`
	// Used is what its node measured.
	Used Consumption `json:"used,omitzero"`
}

// ExitKind says who ended an attempt.
type ExitKind string

// The ways in which an attempt ends.
const (
	// ExitOwn is a command that ended, or failed to start, before any request to stop reached it.
	ExitOwn ExitKind = "own"
	// ExitStopped is an attempt that a request to stop ended, or kept from starting.
	ExitStopped ExitKind = "stopped"
	// ExitLost is an attempt whose end no one saw: its node was lost or restarted.
	ExitLost ExitKind = "lost"
	// ExitMisplaced is an attempt that never started, because its node could not give it its
	// room after all: a port was taken, or a device could not be prepared. It is placed anew.
	ExitMisplaced ExitKind = "misplaced"
)
