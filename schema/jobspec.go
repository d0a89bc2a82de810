package schema

// JobSpec is a job block, as it was written. Submitted jobs take the same arguments.
// Each field has a row in jobTraits.
type JobSpec struct {
	Description string      `json:"description,omitempty"`
	Queue       QueueName   `json:"queue,omitempty"`
	User        UserName    `json:"user,omitempty"`
	Priority    int         `json:"priority,omitempty"`
	Tags        []Tag       `json:"tags,omitempty"`
	Command     []string    `json:"command,omitzero"`
	Env         Environment `json:"env,omitempty"`
	EnvFile     string      `json:"env_file,omitempty"`
	Workdir     string      `json:"workdir,omitempty"`
	// Image, if set, has the tasks run in containers. With no Command, the image's own runs.
	Image  ImageRef `json:"image,omitempty"`
	Mounts []Mount  `json:"mount,omitempty"`
	// Output, if set, is a file on the node that also gets the tasks' output. With an Error, standard error goes there instead.
	Output   string `json:"output,omitempty"`
	Error    string `json:"error,omitempty"`
	Replicas int    `json:"replicas"`
	Gang     bool   `json:"gang"`
	// Indexes, if set, are those of an array's tasks, in place of 0 to Replicas-1. See SetIndexes.
	Indexes IndexSet `json:"indexes,omitempty"`
	// Paused keeps the job's tasks from starting. Those that run go on.
	Paused bool `json:"paused,omitempty"`
	// Input, if set, is given to the first task by a client that attaches. No job block has it.
	Input Input `json:"input,omitempty"`
	// MaxParallel, if 0, lets all tasks run at once.
	MaxParallel int    `json:"max_parallel,omitempty"`
	Resources   Amount `json:"resources,omitempty"`
	GPUIndexes  []int  `json:"gpu_indexes,omitempty"`
	// GPUTypes lists the types that the job accepts, the best first. With none, it takes any.
	GPUTypes []GPUTypeName `json:"gpu_types,omitempty"`
	// GPUMemory, unless 0, is what a task needs of each of its GPUs. See SizesItsGPU.
	GPUMemory   Quantity                 `json:"gpu_memory,omitempty"`
	GPULink     GPULink                  `json:"gpu_link"`
	Ports       map[PortName]PortRequest `json:"port,omitempty"`
	Pool        PoolName                 `json:"pool,omitempty"`
	Placements  []PlacementName          `json:"placement,omitempty"`
	Constraints []Placement              `json:"constraint,omitempty"`
	// TimeLimit, if 0, is the queue's.
	TimeLimit Duration `json:"time_limit,omitempty"`
	// These name the jobs that must end first, one for each Requirement.
	DependsOn    []JobRef `json:"depends_on,omitempty"`
	AfterAny     []JobRef `json:"after_any,omitempty"`
	AfterFailure []JobRef `json:"after_failure,omitempty"`
	AfterTask    []JobRef `json:"after_task,omitempty"`
	// Begin, unless 0, is the earliest start.
	Begin Moment `json:"begin,omitempty"`
	// MaxWait, if nil, is forever.
	MaxWait *Duration `json:"max_wait,omitempty"`
	// Grace, if nil, is the cluster's.
	Grace   *Duration `json:"grace,omitempty"`
	OnEvict OnEvict   `json:"on_evict"`
	// OnLost, if empty, is FreezeOnLost wherever the node can do that.
	OnLost      OnLost  `json:"on_lost,omitempty"`
	Restart     Restart `json:"restart"`
	MaxRestarts int     `json:"max_restarts"`
	Rollout     Rollout `json:"rollout,omitzero"`
	// Ready, if nil, takes a task for ready after the SettlingTime.
	Ready *Ready `json:"ready,omitempty"`
	// StopSignal, if empty, is TERM. Warn, if set, comes before the time limit and with an eviction.
	StopSignal Signal  `json:"stop_signal,omitempty"`
	Warn       Warning `json:"warn,omitempty"`
	// OnTimeLimit, if empty, is FailOnTimeLimit.
	OnTimeLimit OnTimeLimit `json:"on_time_limit,omitempty"`
	// CanSubmit lets its tasks submit jobs as its user, and manage those.
	CanSubmit bool `json:"can_submit,omitempty"`
	// Nodes, unless it is 0, puts one task on each of that many nodes. Replicas follows from it.
	Nodes int `json:"nodes,omitempty"`
	// Launcher has only task 0 run the command. The others keep their room for what it starts there.
	Launcher bool `json:"launcher,omitempty"`
	// Roles makes a gang of unlike tasks: see TaskGroups. Replicas follows from them.
	Roles map[RoleName]Role `json:"role,omitempty"`
}

// Environment maps the names of environment variables to their values.
type Environment map[string]string

// PortRequest is a port block: Count adjacent ports, from Number if that is not 0.
type PortRequest struct {
	Description string `json:"description,omitempty"`
	Number      Port   `json:"number,omitempty"`
	Count       int    `json:"count"`
}

// GPULink says how a task's GPUs must be joined.
type GPULink string

// The links that a task can insist on.
const (
	AnyLink    GPULink = "any"
	NVLinkOnly GPULink = "nvlink"
	SameNUMA   GPULink = "numa"
)

// OnEvict says what follows an eviction or a lost node.
type OnEvict string

// The answers to an eviction.
const (
	Requeue     OnEvict = "requeue"
	FailOnEvict OnEvict = "fail"
)

// OnLost says what a task does while its node is cut off from the cluster.
type OnLost string

// The answers to a loss of contact.
const (
	// FreezeOnLost pauses the task before the leader may replace it, so that it never runs twice at once.
	FreezeOnLost   OnLost = "freeze"
	ContinueOnLost OnLost = "continue"
)

// Restart says when a task that has exited runs again.
type Restart string

// The restart policies.
const (
	RestartNever     Restart = "never"
	RestartOnFailure Restart = "on_failure"
	RestartAlways    Restart = "always"
)

// NewJobSpec returns a job with every default and no command.
func NewJobSpec() JobSpec {
	return JobSpec{Replicas: 1, Gang: true, GPULink: AnyLink, OnEvict: Requeue, Restart: RestartNever, MaxRestarts: 3}
}

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (j *JobSpec) UnmarshalJSON(data []byte) error {
	type fields JobSpec
	*j = NewJobSpec()
	return decodeOver(data, (*fields)(j))
}

// IsGang reports whether the job has several tasks that start, fail and are evicted together.
func (j *JobSpec) IsGang() bool { return j.Gang && j.Replicas > 1 }

// HasLease reports whether the job's tasks are frozen when their node is cut off. A task that
// would not be requeued gets no second copy, and a service is better run twice than not at all.
func (j *JobSpec) HasLease() bool {
	return j.OnLost != ContinueOnLost && j.OnEvict == Requeue && j.Restart != RestartAlways
}

// QueueOf returns a job's queue: its own, or the default one.
func (s *Spec) QueueOf(job *JobSpec) QueueName {
	if job.Queue != "" {
		return job.Queue
	}
	return s.DefaultQueue()
}

// PoolOf returns the one pool that a job runs in: its own, or the default_pool of the
// nearest queue that has one. It is empty for the shared capacity.
func (s *Spec) PoolOf(job *JobSpec) PoolName {
	pool := job.Pool
	for _, name := range s.Lineage(job.Queue) {
		if pool == "" {
			pool = s.Queues[name].DefaultPool
		}
	}
	return pool
}

// TimeLimitOf returns how long a job's tasks may run, or 0 for no limit: its own limit or the
// nearest queue's default, and never more than the max_time_limit of a queue above it.
func (s *Spec) TimeLimitOf(job *JobSpec) Duration {
	limit, ceiling := job.TimeLimit, Duration(0)
	for _, name := range s.Lineage(job.Queue) {
		queue := s.Queues[name]
		if limit == 0 {
			limit = queue.DefaultTimeLimit
		}
		if queue.MaxTimeLimit != 0 && (ceiling == 0 || queue.MaxTimeLimit < ceiling) {
			ceiling = queue.MaxTimeLimit
		}
	}
	if ceiling != 0 && (limit == 0 || limit > ceiling) {
		return ceiling
	}
	return limit
}

// GraceOf returns the time from SIGTERM to SIGKILL for a job's tasks.
func (s *Spec) GraceOf(job *JobSpec) Duration {
	if job.Grace != nil {
		return *job.Grace
	}
	return s.Cluster.Preemption.Grace
}

// MinRuntimeOf returns how long a task of a queue runs before another job may evict it.
func (s *Spec) MinRuntimeOf(queue QueueName) Duration {
	for _, name := range s.Lineage(queue) {
		if own := s.Queues[name].MinRuntime; own != nil {
			return *own
		}
	}
	return s.Cluster.Preemption.MinRuntime
}
