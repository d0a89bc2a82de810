package schema

import "time"

// Cluster is the cluster block: settings that hold for every queue and node.
type Cluster struct {
	Description  string    `json:"description,omitempty"`
	Name         string    `json:"name,omitempty"`
	Remote       bool      `json:"remote,omitempty"`
	DefaultQueue QueueName `json:"default_queue,omitempty"`
	// ShareBy is the resource that shares are measured in, or Dominant.
	ShareBy        Resource `json:"share_by"`
	DefaultRequest Amount   `json:"default_request"`
	DefaultPerGPU  Amount   `json:"default_per_gpu,omitempty"`
	MinRequest     Amount   `json:"min_request,omitempty"`
	RequestStep    Amount   `json:"request_step,omitempty"`
	MaxRequest     Amount   `json:"max_request,omitempty"`
	// EnforceDefaultRequest makes the memory that a job is charged by default its limit.
	EnforceDefaultRequest bool        `json:"enforce_default_request,omitempty"`
	Packing               Packing     `json:"packing"`
	ReserveAfter          Duration    `json:"reserve_after"`
	OnViolation           OnViolation `json:"on_violation"`
	NodeLostAfter         Duration    `json:"node_lost_after"`
	KeepFinished          Duration    `json:"keep_finished"`
	KeepUsage             Duration    `json:"keep_usage"`
	// MaxReplicas bounds a submitted job, and MaxWaitingJobs each user's submitted jobs that have yet to start.
	MaxReplicas    int        `json:"max_replicas"`
	MaxWaitingJobs int        `json:"max_waiting_jobs"`
	Preemption     Preemption `json:"preemption"`
	// FairShare, if nil, orders by present use alone.
	FairShare *FairShare `json:"fair_share,omitempty"`
	// TimeZone is the one in which the periods of allowances begin.
	TimeZone TimeZone `json:"time_zone,omitempty"`
}

// FairShare is the cluster's fair_share block.
type FairShare struct {
	Description string `json:"description,omitempty"`
	// HalfLife is the time after which some use counts half as much.
	HalfLife Duration `json:"half_life"`
}

// NewFairShare returns a fair_share block with every default.
func NewFairShare() FairShare { return FairShare{HalfLife: Duration(7 * day)} }

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (f *FairShare) UnmarshalJSON(data []byte) error {
	type fields FairShare
	*f = NewFairShare()
	return decodeOver(data, (*fields)(f))
}

// Dominant is the Cluster.ShareBy that measures each share in the resource of which it is largest.
const Dominant Resource = "dominant"

// Packing says which of the nodes that fit a task gets it.
type Packing string

// The ways to choose a node.
const (
	PackNodes   Packing = "pack"
	SpreadNodes Packing = "spread"
)

// OnViolation says what happens to running tasks that a new configuration does not allow.
type OnViolation string

// The answers to a violation.
const (
	KeepViolators  OnViolation = "keep"
	EvictViolators OnViolation = "evict"
)

// Preemption is the cluster's preemption block.
type Preemption struct {
	Description string `json:"description,omitempty"`
	Enabled     bool   `json:"enabled"`
	// Grace runs from SIGTERM to SIGKILL, whatever stops a task.
	Grace      Duration `json:"grace"`
	MinRuntime Duration `json:"min_runtime"`
	MaxInGrace Percent  `json:"max_in_grace"`
	// FairShare also evicts towards equal present shares, beyond the guarantees.
	FairShare bool `json:"fair_share,omitempty"`
}

// NewCluster returns a cluster block with every default.
func NewCluster() Cluster {
	return Cluster{
		ShareBy:        Dominant,
		DefaultRequest: Amount{CPU: Whole / 10, Memory: 64 << 20},
		Packing:        PackNodes,
		ReserveAfter:   Duration(5 * time.Minute),
		OnViolation:    KeepViolators,
		NodeLostAfter:  Duration(2 * time.Minute),
		KeepFinished:   Duration(7 * day),
		KeepUsage:      Duration(400 * day),
		MaxReplicas:    maxReplicas,
		MaxWaitingJobs: 100_000,
		Preemption:     Preemption{Enabled: true, Grace: Duration(30 * time.Second), MaxInGrace: Everything / 10},
	}
}

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (c *Cluster) UnmarshalJSON(data []byte) error {
	type fields Cluster
	*c = NewCluster()
	return decodeOver(data, (*fields)(c))
}

// Charge returns what one task that asks for request is charged: the defaults for what it
// leaves out, raised to the minimum and rounded up to the step. The minimum and the step
// give no GPU or device to a task that asks for none.
func (c *Cluster) Charge(request Amount) Amount {
	charge := make(Amount, len(request)+2)
	for resource, quantity := range request {
		charge[resource] = quantity
	}
	for _, resource := range []Resource{CPU, Memory} {
		if charge[resource] == 0 {
			gpus, each := request[GPU], c.DefaultPerGPU[resource]
			charge[resource] = max(c.DefaultRequest[resource], gpus/Whole*each+gpus%Whole*(each/Whole)+gpus%Whole*(each%Whole)/Whole)
		}
	}
	for resource, quantity := range charge {
		if quantity > 0 || resource == CPU || resource == Memory {
			quantity = roundUp(max(quantity, c.MinRequest[resource]), c.RequestStep[resource])
		}
		if resource == GPU && quantity > Whole {
			quantity = roundUp(quantity, Whole)
		}
		charge[resource] = quantity
		if quantity == 0 {
			delete(charge, resource)
		}
	}
	return charge
}

func roundUp(quantity, step Quantity) Quantity {
	if step == 0 {
		return quantity
	}
	return (quantity + step - 1) / step * step
}

// DeviceType is a device_type block, which lets amounts name a kind of device.
type DeviceType struct {
	Description string `json:"description,omitempty"`
}
