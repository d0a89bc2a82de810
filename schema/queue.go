package schema

import "time"

// Queue is a queue block. Queues form a tree, and jobs go to its leaves.
type Queue struct {
	Description string `json:"description,omitempty"`
	// Parent is empty for a child of the root.
	Parent    QueueName `json:"parent,omitempty"`
	Guarantee Budget    `json:"guarantee,omitzero"`
	Limit     Budget    `json:"limit,omitzero"`
	// TotalLimit counts over all partitions, and Limit only in the shared capacity.
	TotalLimit Budget     `json:"total_limit,omitzero"`
	Weight     float64    `json:"weight"`
	Order      QueueOrder `json:"order"`
	UserLimit  Budget     `json:"user_limit,omitzero"`
	// SoftUserLimit lets a task start while its user is below the UserLimit, even if it takes them past it.
	SoftUserLimit     bool     `json:"soft_user_limit,omitempty"`
	MaxRequest        Amount   `json:"max_request,omitempty"`
	MaxRunningJobs    *int     `json:"max_running_jobs,omitempty"`
	DefaultTimeLimit  Duration `json:"default_time_limit,omitempty"`
	MaxTimeLimit      Duration `json:"max_time_limit,omitempty"`
	MaxGrace          Duration `json:"max_grace"`
	MaxPriority       int      `json:"max_priority,omitempty"`
	Preemptible       bool     `json:"preemptible"`
	PreemptByPriority bool     `json:"preempt_by_priority,omitempty"`
	// MinRuntime, if nil, is that of the nearest queue above that has one, or else the cluster's.
	MinRuntime  *Duration              `json:"min_runtime,omitempty"`
	Allowance   *Allowance             `json:"allowance,omitempty"`
	IdleGPU     *IdleGPU               `json:"idle_gpu,omitempty"`
	Partitions  map[PoolName]Partition `json:"partition,omitempty"`
	DefaultPool PoolName               `json:"default_pool,omitempty"`
	Placements  []PlacementName        `json:"placement,omitempty"`
	// Submit is who may submit. Nil is whoever the parent admits, and an empty list no one.
	Submit []Submitter `json:"submit,omitzero"`
	// Admins may cancel the jobs in this queue and in those below it.
	Admins []Submitter `json:"admins,omitempty"`
	State  QueueState  `json:"state"`
}

// Partition admits a queue, and the queues below it, to a pool that is divided on its own.
type Partition struct {
	Description string `json:"description,omitempty"`
	Guarantee   Budget `json:"guarantee,omitzero"`
	Limit       Budget `json:"limit,omitzero"`
}

// QueueOrder orders a queue's jobs of equal priority.
type QueueOrder string

// The orders of a queue.
const (
	FairOrder QueueOrder = "fair"
	FIFOOrder QueueOrder = "fifo"
)

// QueueState says whether a queue, and every queue below it, takes and starts jobs.
type QueueState string

// The states of a queue.
const (
	QueueOpen   QueueState = "open"
	QueueClosed QueueState = "closed"
	QueuePaused QueueState = "paused"
)

// NewQueue returns a queue with every default.
func NewQueue() Queue {
	return Queue{Weight: 1, Order: FairOrder, MaxGrace: Duration(10 * time.Minute), Preemptible: true, State: QueueOpen}
}

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (q *Queue) UnmarshalJSON(data []byte) error {
	type fields Queue
	*q = NewQueue()
	return decodeOver(data, (*fields)(q))
}

// Moved is a moved block: the live jobs of one queue go to another.
type Moved struct {
	Description string    `json:"description,omitempty"`
	From        QueueName `json:"from"`
	To          QueueName `json:"to"`
}
