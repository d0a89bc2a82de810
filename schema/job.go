package schema

import (
	"fmt"
	"strconv"
	"time"
)

// JobID numbers a cluster's jobs from 1, in the order of their arrival. In JSON it is text.
type JobID uint64

// ParseJobID reads an id as String writes it.
func ParseJobID(text string) (JobID, error) {
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil || JobID(number).String() != text {
		return 0, fmt.Errorf("%.40q is not a job id", text)
	}
	return JobID(number), nil
}

// String returns the id in decimals.
func (id JobID) String() string { return strconv.FormatUint(uint64(id), 10) }

// MarshalText implements encoding.TextMarshaler.
func (id JobID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *JobID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseJobID(string(text))
	return err
}

// JobState is where a job is in its life.
type JobState string

// The states of a job.
const (
	JobPending   JobState = "pending"
	JobRunning   JobState = "running"
	JobSucceeded JobState = "succeeded"
	JobFailed    JobState = "failed"
	JobTimedOut  JobState = "timed_out"
	JobCancelled JobState = "cancelled"
	JobExpired   JobState = "expired"
)

// Finished reports whether a job in this state has ended for good.
func (s JobState) Finished() bool { return s != JobPending && s != JobRunning }

// Job is one run of a JobSpec.
type Job struct {
	ID   JobID   `json:"id"`
	Name JobName `json:"name,omitempty"`
	// Declared jobs come from a configuration, and the others were submitted.
	Declared bool `json:"declared,omitempty"`
	// ByAdmin says that an admin submitted or applied it.
	ByAdmin bool `json:"by_admin,omitempty"`
	// Origin is nil for a declared job, and for one that an older release took in.
	Origin *Origin `json:"origin,omitempty"`
	// Spec is canonical, so it names its queue. Copies of the job share it, so it is replaced, and never changed.
	Spec        *JobSpec  `json:"spec"`
	SubmittedAt time.Time `json:"submitted_at"`
	// Dependencies are the runs that the spec's references stand for. The slice is replaced, and never changed.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Deferred says that the job waits for those or for its begin. EligibleAt is when it ceased to, if it ever did.
	Deferred   bool      `json:"deferred,omitempty"`
	EligibleAt time.Time `json:"eligible_at,omitzero"`
	// Inherited and Script come from the submit, and may be nil. The store keeps them apart from the job.
	Inherited *Inheritance `json:"-"`
	Script    Script       `json:"-"`
	// RoleScripts is like Script, for the roles that have one of their own.
	RoleScripts map[RoleName]Script `json:"-"`
	// Digests pins each image that has a tag, so that all of the job's attempts run the same. The map is replaced, and never changed.
	Digests map[ImageRef]Digest `json:"digests,omitempty"`
	// Verdict is the state in which the job ends. It is set once that is certain, while
	// tasks may still be stopping, and Message then says why. Until then, Message tells of idle GPUs.
	Verdict JobState `json:"verdict,omitempty"`
	Message string   `json:"message,omitempty"`
	// PausedFor says why the scheduler has set the spec's Paused. It is empty if a user has.
	PausedFor string `json:"paused_for,omitempty"`
	// EpilogFailedOn is the first node whose epilog has failed after a task of it, since it was last unpaused.
	EpilogFailedOn NodeName `json:"epilog_failed_on,omitempty"`
	// EndedAt is set once there is a verdict and every process is gone.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Tasks holds, at its position, each task that has ever been placed.
	Tasks []Task `json:"tasks,omitempty"`
	// CancelledTasks holds the positions of the tasks that were cancelled one by one. One that had not been
	// placed by then has no attempt, and enters Tasks only if a later one is placed.
	CancelledTasks IndexSet `json:"cancelled_tasks,omitempty"`
	// RetryOf is the job that this one runs again. SweepSize, if not 0, is how many tasks the first of
	// them had: a task that divides its work by that must get the same share as before.
	RetryOf   JobID `json:"retry_of,omitempty"`
	SweepSize int   `json:"sweep_size,omitempty"`
	// Rolling is set while the job, a declared service, takes over from older runs task by task.
	Rolling *Rolling `json:"rolling,omitempty"`
	// Reserved is the room that is kept for its next tasks, and Reservation says on what terms.
	Reserved    []Allocation `json:"reserved,omitempty"`
	Reservation Reservation  `json:"reservation,omitempty"`
	// HoldsOnlyLimit marks a hold that keeps the job's part of a limit, and no room yet.
	HoldsOnlyLimit bool `json:"holds_only_limit,omitempty"`
	// HeldVariant numbers the kind of GPUs that such a hold is for, among those that the job could take.
	HeldVariant int `json:"held_variant,omitempty"`
	// Patience is set from the job's first hold until its next start.
	Patience *Patience `json:"patience,omitempty"`
	// Evictions counts the placements of this job that have caused evictions since the
	// cluster's last new input. Each may do so once, which is why evictions stop.
	Evictions int `json:"evictions,omitempty"`
	// EvictedAt is when it last did. It is set only in a cluster with allowances or windows.
	EvictedAt time.Time `json:"evicted_at,omitzero"`
}

// Reservation says on what terms room is kept for a job.
type Reservation string

// The kinds of reservations.
const (
	// Claim is room that only stopping tasks still take. No other job may use it.
	Claim Reservation = "claim"
	// Hold is room that is kept as running tasks end. Jobs that end in time may use it.
	Hold Reservation = "hold"
)

// Patience records how a waiting job's holds have fared against open-ended tasks: those of which no
// time limit tells when they end.
type Patience struct {
	// Since is when its latest hold was made, and InTheWay how many such tasks that waits for.
	Since    time.Time `json:"since"`
	InTheWay int       `json:"in_the_way,omitempty"`
	// Until is when the hold stalls, unless one of them has ended by then.
	Until time.Time `json:"until"`
	// Stalls counts how often that has happened.
	Stalls int `json:"stalls,omitempty"`
	// GaveUpOn, unless zero, says that its holds no longer wait for those that were placed by then.
	GaveUpOn time.Time `json:"gave_up_on,omitzero"`
}

// Finished reports whether the job has ended for good.
func (j *Job) Finished() bool { return !j.EndedAt.IsZero() }

// State returns the verdict of a finished job. A live job is running while a task holds room.
func (j *Job) State() JobState {
	if j.Finished() {
		return j.Verdict
	}
	for index := range j.Tasks {
		if j.Tasks[index].State.HoldsRoom() {
			return JobRunning
		}
	}
	return JobPending
}

// Label returns the job's name, or its id if it has none.
func (j *Job) Label() string {
	if j.Name != "" {
		return string(j.Name)
	}
	return j.ID.String()
}

// Snapshot is everything that sways a scheduling decision, except the time.
type Snapshot struct {
	Spec *Spec
	// Nodes are ordered by name.
	Nodes []Node
	// Jobs are the live jobs, ordered by id.
	Jobs []Job
	// Mix is nil before the first job.
	Mix *Mix
	// Meters are ordered by key.
	Meters []Meter
	// DisabledUsers are those whose jobs do not start, in order.
	DisabledUsers []UserName
}
