package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Allowance is how a queue's allowance stands.
type Allowance struct {
	// GPUHours is what each period has, and Left what remains of this one's.
	GPUHours float64          `json:"gpu_hours"`
	Left     float64          `json:"left"`
	Period   schema.Period    `json:"period"`
	Then     schema.WhenSpent `json:"then"`
	IsSpent  bool             `json:"spent"`
	// RenewsAt is the end of the period.
	RenewsAt time.Time `json:"renews_at"`
	// RunsOutAt is when nothing is left at the present rate. It is zero if the allowance is spent, or lasts the period.
	RunsOutAt time.Time `json:"runs_out_at,omitzero"`
}

// Window is a maintenance or a reservation that is not over.
type Window struct {
	Address  schema.Address `json:"address"`
	Start    time.Time      `json:"start"`
	End      time.Time      `json:"end"`
	HasBegun bool           `json:"begun"`
	// Nodes counts those that it has, wholly or in part.
	Nodes int `json:"nodes"`
	// Fault says why a reservation cannot be kept.
	Fault string `json:"fault,omitempty"`
}

// NodeWindow is a maintenance or a reservation on one node.
type NodeWindow struct {
	Address  schema.Address `json:"address"`
	Start    time.Time      `json:"start"`
	End      time.Time      `json:"end"`
	HasBegun bool           `json:"begun"`
	// Part is nil if it has the whole node.
	Part schema.Amount `json:"part,omitempty"`
	// Queues are those that a reservation is for.
	Queues []schema.QueueName `json:"queues,omitempty"`
}
