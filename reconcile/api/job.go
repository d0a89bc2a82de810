package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// SubmitRequest submits jobs, all of them or none.
type SubmitRequest struct {
	Jobs []Submission `json:"jobs"`
	// Inherited, if not nil, is what every one of the jobs takes over from the submitting shell.
	Inherited *schema.Inheritance `json:"inherited,omitempty"`
	Key       IdempotencyKey      `json:"key,omitempty"`
}

// Submission is one job to submit. With no user, it runs as the token's.
type Submission struct {
	Name schema.JobName `json:"name,omitempty"`
	Spec schema.JobSpec `json:"spec"`
	// Script, if not nil, runs in place of the file that the command names.
	Script schema.Script `json:"script,omitempty"`
	// SameScriptAs stands in place of Script, and is the position of an earlier job of the request.
	// The client sets it, through PackScripts.
	SameScriptAs *int `json:"same_script_as,omitempty"`
	// RoleScripts is like Script, for the command that each of these roles runs.
	RoleScripts map[schema.RoleName]schema.Script `json:"role_scripts,omitempty"`
}

// Job is a job as users see it.
type Job struct {
	ID    schema.JobID     `json:"id"`
	Name  schema.JobName   `json:"name"`
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user"`
	State schema.JobState  `json:"state"`
	// Reason is set while some of its tasks wait, and Message then explains it.
	// Otherwise Message says why the job ends or ended.
	Reason   schema.ReasonCode `json:"reason"`
	Message  string            `json:"message"`
	Declared bool              `json:"declared"`
	Priority int               `json:"priority"`
	Replicas int               `json:"replicas"`
	// Array says that its tasks are independent of each other.
	Array bool `json:"array,omitempty"`
	// Indexes are those of its tasks, if they are not 0 to Replicas-1.
	Indexes schema.IndexSet `json:"indexes,omitempty"`
	// CancelledTasks holds the indexes of those that were cancelled one by one.
	CancelledTasks schema.IndexSet `json:"cancelled_tasks,omitempty"`
	// Paused says that none of its tasks starts.
	Paused bool `json:"paused,omitempty"`
	// RetryOf is the job that it runs again.
	RetryOf schema.JobID `json:"retry_of,omitzero"`
	// Command holds only the program's name for a caller who may not read the job's output.
	// ArgumentsHidden then says that there is more.
	Command         []string `json:"command"`
	ArgumentsHidden bool     `json:"arguments_hidden,omitempty"`
	GPUNeeds
	// Resources is what each task is charged. If the job asks only for GPU memory, each task has a Charge of its own.
	Resources   schema.Amount `json:"resources"`
	SubmittedAt time.Time     `json:"submitted_at"`
	EndedAt     time.Time     `json:"ended_at,omitzero"`
	// TimeLimit is that of its tasks, or 0 for none.
	TimeLimit schema.Duration `json:"time_limit,omitempty"`
	// Workdir, Output and Error are as the job names them, for a caller who may read its output.
	Workdir string `json:"workdir,omitempty"`
	Output  string `json:"output,omitempty"`
	Error   string `json:"error,omitempty"`
	// Container and Mounts are for the same callers.
	Container
	Mounts []schema.Mount `json:"mounts,omitempty"`
	// Dependencies are the jobs that it waits or has waited for, and Begin is its earliest start.
	// EligibleAt is when it ceased to wait for these.
	Dependencies []schema.Dependency `json:"dependencies,omitempty"`
	Begin        time.Time           `json:"begin,omitzero"`
	EligibleAt   time.Time           `json:"eligible_at,omitzero"`
	// Roles is in the order of their tasks. For a job that has some, Command, Container and Resources are those of the first.
	Roles []JobRole `json:"roles,omitempty"`
	// Rollout is set while it takes over from older runs, task by task. Message then starts with that in words.
	Rollout *Rollout `json:"rollout,omitempty"`
	// DueEviction is set only in an answer about one job.
	DueEviction *DueEviction `json:"due_eviction,omitempty"`
	// Tasks holds each task that has ever been placed, by index, unless Summary or ChangedAfter is set.
	Tasks []Task `json:"tasks"`
	// Summary is set in a brief answer. Tasks then holds the first three that hold room, the first
	// that fails its ready test, and the evicted ones that the summary names.
	Summary *TaskSummary `json:"summary,omitempty"`
	// ChangedAfter is set if Tasks holds only those that have changed since the job had that revision.
	ChangedAfter Revision `json:"changed_after,omitempty"`
	// Revision is another whenever the job or one of its tasks has changed. The reason
	// and the measured use may change without it.
	Revision Revision `json:"revision"`
}

// Container is the image that tasks run in, if any. Digest is what that stands for, once a node has looked it up.
type Container struct {
	Image  schema.ImageRef `json:"image,omitempty"`
	Digest schema.Digest   `json:"digest,omitempty"`
}

// GPUNeeds is what a job asks of its GPUs, apart from their number.
type GPUNeeds struct {
	// GPUTypes are those that it accepts, the best first.
	GPUTypes []schema.GPUTypeName `json:"gpu_types,omitempty"`
	// GPUMemory is the least that each GPU has. With no GPU among its resources, a task gets the part of one that has so much.
	GPUMemory schema.Quantity `json:"gpu_memory,omitempty"`
}

// DueEviction is when a maintenance or a reservation first evicts tasks of a job, if they still run then.
type DueEviction struct {
	At time.Time `json:"at"`
	// Message names the window and the node.
	Message string `json:"message"`
}

// Rollout is how far a service's new run has got.
type Rollout struct {
	// Ready counts its tasks that serve.
	Ready int `json:"ready"`
	// Failure, if set, says why it has stopped. It goes on if its tasks become ready after all.
	Failure string `json:"failure,omitempty"`
}

// Revision is an opaque mark of a job's state.
type Revision string

// Task is a placed task's newest attempt.
type Task struct {
	Index   int              `json:"index"`
	Attempt int              `json:"attempt"`
	State   schema.TaskState `json:"state"`
	// Ready is set for a service's running task. NotReady says why its last ready test has failed.
	Ready    *bool           `json:"ready,omitempty"`
	NotReady string          `json:"not_ready,omitempty"`
	Node     schema.NodeName `json:"node"`
	// Address is the node's, at which the task's ports are reached.
	Address   string `json:"address"`
	Simulated bool   `json:"simulated"`
	// GPUs are indexes, and GPUIDs the same GPUs' ids.
	GPUs    []int                                 `json:"gpus"`
	GPUIDs  []schema.DeviceID                     `json:"gpu_ids"`
	Devices map[schema.Resource][]schema.DeviceID `json:"devices"`
	// Ports maps a name to its first number.
	Ports map[schema.PortName]schema.Port `json:"ports"`
	// ExitCode is null until the attempt has ended, if no one saw its end, and if its node could not
	// give it its room.
	ExitCode *int `json:"exit_code"`
	// OutOfMemory says that the kernel killed a process of it for passing its memory limit.
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Usage is the measured CPU and memory of one that runs, as of its node's last heartbeat.
	Usage     schema.Amount `json:"usage,omitempty"`
	Message   string        `json:"message"`
	StartedAt time.Time     `json:"started_at,omitzero"`
	EndedAt   time.Time     `json:"ended_at,omitzero"`
	// Deadline is when an attempt that holds room reaches its time limit, if it has one.
	Deadline time.Time `json:"deadline,omitzero"`
	// Used is what an ended attempt was measured to use. To set it against, Charge is what the attempt
	// was charged, and GPUMemory what each GPU of its node has. In a job that asks only for GPU memory, Charge is set from the placement on.
	Used      schema.Consumption `json:"used,omitzero"`
	Charge    schema.Amount      `json:"charge,omitempty"`
	GPUMemory schema.Quantity    `json:"gpu_memory,omitempty"`
	// Eviction is the last on record, of this attempt or of an earlier one.
	Eviction *Eviction `json:"eviction,omitempty"`
	// Frozen is how long its node has kept the attempt frozen, for want of contact with the cluster.
	Frozen schema.Duration `json:"frozen,omitempty"`
	// Pull is set while the attempt waits for an image, and Pulled is how long it has, once it has started.
	Pull   *schema.Pull    `json:"pull,omitempty"`
	Pulled schema.Duration `json:"pulled,omitempty"`
	// Folder is the attempt's own working directory on its node, if the job has no workdir.
	Folder string `json:"folder,omitempty"`
	// EarlierFolders holds those of the earlier attempts on record, oldest first.
	EarlierFolders []AttemptFolder `json:"earlier_folders,omitempty"`
}

// AttemptFolder is the working directory that a node made for one attempt.
type AttemptFolder struct {
	Attempt int             `json:"attempt"`
	Node    schema.NodeName `json:"node"`
	Folder  string          `json:"folder"`
}

// Eviction is the stop of an attempt for the sake of another job.
type Eviction struct {
	Attempt int          `json:"attempt"`
	For     schema.JobID `json:"for"`
	// At is when the attempt was asked to stop, and Message says by what right.
	At      time.Time `json:"at"`
	Message string    `json:"message"`
}

// LogQuery asks for a page of one attempt's output.
type LogQuery struct {
	Task int
	// Attempt, if 0, is the newest.
	Attempt int
	// Offset is 0 or the NextOffset of an earlier page.
	Offset int64
	// Tail, if not nil, starts the page at the last so many lines, and the Offset must then be 0.
	Tail *int
	// Timestamps asks for the Time of each chunk.
	Timestamps bool
	// Wait holds the answer, for at most LongPoll, until there is output or the attempt ends.
	Wait bool
}

// LogPage is a part of an attempt's output.
type LogPage struct {
	Attempt    int        `json:"attempt"`
	Chunks     []LogChunk `json:"chunks"`
	NextOffset int64      `json:"next_offset"`
	// Done says that the attempt has ended and no output follows this page.
	Done bool `json:"done"`
}

// LogChunk is bytes that a task wrote to one stream.
type LogChunk struct {
	Stream Stream `json:"stream"`
	Data   []byte `json:"data"`
	// Time is when they were written, by the node's clock, if Timestamps were asked for and it is known.
	Time time.Time `json:"time,omitzero"`
	// IsGap marks a line of clusterctl's own, which stands in for output that the node has not kept.
	IsGap bool `json:"gap,omitempty"`
}

// Stream is one of a task's two outputs.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)
