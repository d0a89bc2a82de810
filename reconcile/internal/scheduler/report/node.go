// Package report describes a cluster to those outside the scheduler: as statuses for people, and as
// a Reading for metrics. It changes nothing.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// NodeStatus is a node under the live configuration.
type NodeStatus struct {
	Node  schema.Node
	State schema.NodeState
	// Message says why a node takes no work, where its state does not.
	Message string
	// Suspicion says whose failures make the node suspect, if it is.
	Suspicion string
	Pool      schema.PoolName
	// Rivals are the pools that claim the node equally.
	Rivals             []schema.PoolName
	Attributes         schema.Attributes
	Offered, Allocated schema.Amount
	// Expect is the least that the configuration says it should have.
	Expect  schema.Amount
	Devices []DeviceStatus
	// GPUType is empty without GPUs, and in a cluster that declares no type.
	GPUType schema.GPUTypeName
	// Windows are those that have the node or a part of it and are not over, by their starts.
	Windows []NodeWindow
}

// NodeWindow is a maintenance or a reservation on one node.
type NodeWindow struct {
	Address    schema.Address
	Start, End time.Time
	// Part is nil if it has the whole node.
	Part schema.Amount
}

// DeviceStatus is a device under the live configuration.
type DeviceStatus struct {
	Device schema.Device
	// Excluded says why the device is not handed out, or is empty.
	Excluded string
	// Faulty says that it is excluded for its state, and not only by the configuration.
	Faulty bool
	// Allocated is the part of it that Jobs hold, from 0 to 1.
	Allocated float64
	Jobs      []schema.JobID
}

// Node returns a node's status.
func Node(axes vector.Axes, n *cluster.Node) NodeStatus {
	allocated := axes.Zero()
	for _, a := range n.Attempts {
		allocated.Add(a.Need, 1)
	}
	status := NodeStatus{
		Node: n.Record(), Suspicion: suspicion(n), State: stateOf(n), Pool: n.Pool, Rivals: n.Rivals, Attributes: n.Attributes,
		Offered: axes.Amount(axes.Untyped(n.Offered), 0), Allocated: axes.Amount(axes.Untyped(allocated), 0), Expect: n.Expect(),
		GPUType: n.GPUType,
	}
	for _, b := range n.Bookings {
		window := NodeWindow{Address: b.Address, Start: b.Start, End: b.End}
		if b.Part != nil {
			window.Part = axes.Amount(b.Part, 0)
		}
		status.Windows = append(status.Windows, window)
	}
	if n.Rivals != nil {
		status.Message = fmt.Sprintf("pools %s and %s claim it equally", n.Rivals[0], n.Rivals[1])
	} else if !n.Node.Lost {
		status.Message = cmp.Or(n.Node.Unavailable, status.Suspicion)
	}
	for position, device := range n.Node.Devices {
		var jobs []schema.JobID
		for _, a := range n.Attempts {
			if a.Grant.Uses(position) {
				jobs = append(jobs, a.JobID)
			}
		}
		status.Devices = append(status.Devices, DeviceStatus{
			Device: device, Excluded: n.Excluded[position], Faulty: n.Fault(device) != "", Jobs: slices.Compact(jobs),
			Allocated: float64(n.Loads[vector.Now].Device(position)) / float64(schema.Whole),
		})
	}
	return status
}

func stateOf(n *cluster.Node) schema.NodeState {
	switch {
	case n.Node.Lost:
		return schema.NodeLost
	case !n.Drain:
		return schema.NodeReady
	case len(n.Attempts) > 0:
		return schema.NodeDraining
	default:
		return schema.NodeDrained
	}
}

func suspicion(n *cluster.Node) string {
	var users []string
	for _, record := range n.Failures.Accusers() {
		users = append(users, words.User(record.User))
	}
	if users == nil {
		return ""
	}
	return fmt.Sprintf("the tasks of %d users (%s) fail at once on it, and work elsewhere", len(users), words.List(users))
}
