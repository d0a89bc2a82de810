package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// NodeStatus is a node under the live configuration.
type NodeStatus struct {
	Node  schema.Node
	State schema.NodeState
	// Message says why a node takes no work, where its state does not.
	Message string
	Pool    schema.PoolName
	// Rivals are the pools that claim the node equally.
	Rivals             []schema.PoolName
	Attributes         schema.Attributes
	Offered, Allocated schema.Amount
	// Expect is the least that the configuration says it should have.
	Expect  schema.Amount
	Devices []DeviceStatus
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

// Nodes returns every node's status, by name.
func (s *Scheduler) Nodes() []NodeStatus {
	statuses := make([]NodeStatus, len(s.nodes))
	for index, name := range slices.Sorted(maps.Keys(s.nodes)) {
		statuses[index], _ = s.Node(name)
	}
	return statuses
}

// Node returns one node's status, if the node is known.
func (s *Scheduler) Node(name schema.NodeName) (NodeStatus, bool) {
	n := s.nodes[name]
	if n == nil {
		return NodeStatus{}, false
	}
	attempts, allocated := n.attempts, s.axes.Zero()
	for _, a := range attempts {
		allocated.Add(a.need, 1)
	}
	status := NodeStatus{
		Node: n.Node, State: n.state(), Pool: n.Pool, Rivals: n.Rivals, Attributes: n.Attributes,
		Offered: s.axes.Amount(n.Offered, 0), Allocated: s.axes.Amount(allocated, 0), Expect: n.Expect(),
	}
	if n.Rivals != nil {
		status.Message = fmt.Sprintf("pools %s and %s claim it equally", n.Rivals[0], n.Rivals[1])
	} else if !n.Node.Lost {
		status.Message = n.Node.Unavailable
	}
	for position, device := range n.Node.Devices {
		var jobs []schema.JobID
		for _, a := range attempts {
			if a.grant.Uses(position) {
				jobs = append(jobs, a.job.ID)
			}
		}
		status.Devices = append(status.Devices, DeviceStatus{
			Device: device, Excluded: n.Excluded[position], Faulty: n.Fault(device) != "", Jobs: slices.Compact(jobs),
			Allocated: float64(n.loads[vector.Now].Device(position)) / float64(schema.Whole),
		})
	}
	return status, true
}

func (n *node) state() schema.NodeState {
	switch {
	case n.Node.Lost:
		return schema.NodeLost
	case !n.Drain:
		return schema.NodeReady
	case len(n.attempts) > 0:
		return schema.NodeDraining
	default:
		return schema.NodeDrained
	}
}

// QueueStatus is a queue under the live configuration. It includes the queues below.
type QueueStatus struct {
	Name, Parent schema.QueueName
	State        schema.QueueState
	Shared       Share
	Partitions   map[schema.PoolName]Share
	// PendingJobs counts the live jobs that have no task on a node.
	RunningJobs, PendingJobs int
}

// Share is a queue's part of one partition, with percentages resolved.
type Share struct {
	Guarantee, Limit, Used, Pending schema.Amount
	// Shrunk lists the resources of which the capacity present does not cover the guarantee.
	Shrunk []schema.Resource
}

// Queues returns every queue's status: each before its children, and siblings by name.
func (s *Scheduler) Queues() []QueueStatus {
	s.resolveShares()
	jobs, pending := s.backlog()
	var statuses []QueueStatus
	var visit func(queues []*queue)
	visit = func(queues []*queue) {
		for _, q := range queues {
			status := QueueStatus{
				Name: q.name, Parent: q.Parent, State: q.State, RunningJobs: jobs[q].running, PendingJobs: jobs[q].pending,
				Partitions: make(map[schema.PoolName]Share),
			}
			for _, p := range s.partitions {
				if account := p.tree.Account(q.name); account != nil {
					status.Partitions[p.name] = Share{
						Guarantee: s.axes.Amount(account.Guarantee, 0), Limit: s.axes.Amount(account.Limit, vector.Unlimited),
						Used: s.axes.Amount(account.Use[vector.Now], 0), Pending: s.axes.Amount(pending[account], 0), Shrunk: account.Shrunk,
					}
				}
			}
			status.Shared = status.Partitions[""]
			delete(status.Partitions, "")
			statuses = append(statuses, status)
			visit(q.children)
		}
	}
	all := slices.SortedFunc(maps.Values(s.queues), func(a, b *queue) int { return cmp.Compare(a.name, b.name) })
	visit(slices.DeleteFunc(all, func(q *queue) bool { return q.parent != nil }))
	return statuses
}

type jobCounts struct{ running, pending int }

// backlog counts the jobs of each queue, and what each account's waiting tasks ask for.
func (s *Scheduler) backlog() (map[*queue]jobCounts, map[*shares.Account]vector.Vector) {
	jobs, needs := make(map[*queue]jobCounts), make(map[*shares.Account]vector.Vector)
	for _, j := range s.jobs {
		running := min(len(j.attempts), 1)
		for q := j.queue; q != nil; q = q.parent {
			jobs[q] = jobCounts{jobs[q].running + running, jobs[q].pending + 1 - running}
		}
		for b := j.branch; b != nil; b = b.parent {
			if needs[b.account] == nil {
				needs[b.account] = s.axes.Zero()
			}
			needs[b.account].AddCapped(j.shape.request.Need.Scaled(j.waitingTasks()))
		}
	}
	return jobs, needs
}
