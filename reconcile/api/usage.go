package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// UsageRoute takes since=TIME, until=TIME and splits=TIME,TIME in RFC 3339, by=KEY,KEY, queue, user and job, as in
// UsageQuery, and answers with a Usage.
const UsageRoute Route = "GET /v1/usage"

// UsageKey is something that usage is summed by.
type UsageKey string

// The keys of usage.
const (
	ByQueue   UsageKey = "queue"
	ByUser    UsageKey = "user"
	ByPool    UsageKey = "pool"
	ByGPUType UsageKey = "gpu_type"
	ByJob     UsageKey = "job"
)

// UsageKeys returns every key of usage.
func UsageKeys() []UsageKey { return []UsageKey{ByQueue, ByUser, ByPool, ByGPUType, ByJob} }

// UsageQuery asks what tasks have been charged. The zero value asks for all that is kept, by queue.
type UsageQuery struct {
	// Since and Until, unless they are zero, bound the time. A task counts with its part between them.
	Since, Until time.Time
	// Splits, which rise, cut that time into periods. Each row is then of one period.
	Splits []time.Time
	By     []UsageKey
	// Queue, User and Job, unless they are empty, leave out all other jobs. A queue includes those
	// that are now below it. Job is an id, or else the name of any number of jobs.
	Queue schema.QueueName
	User  schema.UserName
	Job   string
}

// Usage is what tasks have been charged, running ones included.
type Usage struct {
	// Since is zero if the answer goes back to the first job. Expired says that it is later than was
	// asked for, because older records have passed keep_usage. Until is never in the future, nor before Since.
	Since   time.Time  `json:"since,omitzero"`
	Expired bool       `json:"expired"`
	Until   time.Time  `json:"until"`
	By      []UsageKey `json:"by"`
	// Rows are ordered by period, and then by their keys in the order of By.
	Rows  []UsageRow `json:"rows"`
	Total Charged    `json:"total"`
}

// UsageRow is the usage of one value of each key. The fields of other keys are empty.
type UsageRow struct {
	// Period counts the query's Splits before the row's time.
	Period int              `json:"period,omitempty"`
	Queue  schema.QueueName `json:"queue,omitempty"`
	User   schema.UserName  `json:"user,omitempty"`
	Pool   schema.PoolName  `json:"pool,omitempty"`
	// GPUType is empty for tasks with no GPU, and for those that were charged while no type was declared.
	GPUType schema.GPUTypeName `json:"gpu_type,omitempty"`
	// Job and Name both belong to ByJob.
	Job  schema.JobID   `json:"job,omitempty"`
	Name schema.JobName `json:"name,omitempty"`
	Charged
}

// Charged is what tasks were allocated, times how long they ran.
type Charged struct {
	Seconds ResourceSeconds `json:"seconds"`
	// Lost is the part of Seconds that went to attempts which an eviction ended.
	Lost ResourceSeconds `json:"lost_seconds"`
}

// ResourceSeconds has core-seconds, byte-seconds, GPU-seconds and device-seconds. It always has cpu,
// memory and gpu.
type ResourceSeconds map[schema.Resource]float64
