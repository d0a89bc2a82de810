package scheduler

import (
	"iter"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/enforce"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/report"
	"github.com/clusterctl/clusterctl/schema"
)

// Spec returns the live configuration.
func (s *Scheduler) Spec() *schema.Spec { return s.cluster.Spec }

// Snapshot returns a copy of the state that another goroutine may use.
func (s *Scheduler) Snapshot() schema.Snapshot { return s.cluster.Snapshot() }

// Mix returns the mix of requests. It must be stored whenever it is another pointer.
func (s *Scheduler) Mix() *schema.Mix { return s.cluster.Mix.Stored }

// Job returns a live job, or nil. The caller must not change it, nor keep it past the next change.
func (s *Scheduler) Job(id schema.JobID) *schema.Job {
	if j := s.cluster.Jobs[id]; j != nil {
		return j.Job
	}
	return nil
}

// Jobs returns the live jobs by id, on the same terms as Job.
func (s *Scheduler) Jobs() []*schema.Job { return s.cluster.JobRecords() }

// Running yields each attempt that holds room, with its job, in no order and on the same terms as Job.
func (s *Scheduler) Running() iter.Seq2[*schema.Job, *schema.Attempt] {
	return func(yield func(*schema.Job, *schema.Attempt) bool) {
		for _, n := range s.cluster.Nodes {
			for _, a := range n.Attempts {
				if !yield(a.Job.Job, a.Record()) {
					return
				}
			}
		}
	}
}

// AttemptsOn returns the attempts that hold room on a node, by job and task.
func (s *Scheduler) AttemptsOn(name schema.NodeName) (ids []schema.AttemptID) {
	if n := s.cluster.Nodes[name]; n != nil {
		for _, a := range n.Attempts {
			ids = append(ids, a.ID())
		}
	}
	return ids
}

// PoolOf returns the pool that a node is in, if any.
func (s *Scheduler) PoolOf(name schema.NodeName) schema.PoolName {
	if n := s.cluster.Nodes[name]; n != nil {
		return n.Pool
	}
	return ""
}

// GPUTypeOf returns the type of a node's GPUs, if the cluster declares types.
func (s *Scheduler) GPUTypeOf(name schema.NodeName) schema.GPUTypeName {
	if n := s.cluster.Nodes[name]; n != nil {
		return n.GPUType
	}
	return ""
}

// Node returns one node's status, if the node is known.
func (s *Scheduler) Node(name schema.NodeName) (NodeStatus, bool) {
	if n := s.cluster.Nodes[name]; n != nil {
		return report.Node(s.cluster.Axes, n), true
	}
	return NodeStatus{}, false
}

// IsIdle reports whether a live job is flagged for idle GPUs.
func (s *Scheduler) IsIdle(id schema.JobID) bool {
	j := s.cluster.Jobs[id]
	return j != nil && j.IsIdle()
}

// Nodes returns every node's status, by name.
func (s *Scheduler) Nodes() []NodeStatus {
	statuses := make([]NodeStatus, len(s.cluster.Nodes))
	for index, n := range s.cluster.NodesByName() {
		statuses[index] = report.Node(s.cluster.Axes, n)
	}
	return statuses
}

// Queues returns every queue's status: each before its children, and siblings by name.
func (s *Scheduler) Queues() []QueueStatus { return report.Queues(s.cluster) }

// Windows returns the maintenance and reservations that are not over, by their starts.
func (s *Scheduler) Windows() []WindowStatus { return report.Windows(s.cluster) }

// DueEvictions returns the running tasks that windows will evict.
func (s *Scheduler) DueEvictions() []DueEviction { return report.DueEvictions(s.cluster) }

// FirstDueEviction returns the first stop that a window has in store for a job's running tasks, or nil.
func (s *Scheduler) FirstDueEviction(id schema.JobID) *schema.Stop {
	if j := s.cluster.Jobs[id]; j != nil {
		return report.FirstDueEviction(j)
	}
	return nil
}

// Read takes a reading. It looks once at each node and each live job.
func (s *Scheduler) Read() Reading { return report.Read(s.cluster) }

// Capacities returns the Capacity of each PartitionReading, by its Name.
func (s *Scheduler) Capacities() map[schema.PoolName]schema.Amount {
	capacities := make(map[schema.PoolName]schema.Amount, len(s.cluster.Partitions))
	for _, p := range s.cluster.Partitions {
		capacities[p.Name] = s.cluster.Axes.Amount(p.Capacity, 0)
	}
	return capacities
}

// Violations returns the running work that the live configuration would not allow to start.
func (s *Scheduler) Violations() []Violation { return enforce.Violations(s.cluster) }

// Explainer says why jobs wait. It is good until the scheduler next changes.
func (s *Scheduler) Explainer(now time.Time) *Explainer { return s.explanations.At(now, nil) }

// ResumeExplainer is Explainer for a survey that goes on across changes. It keeps what earlier,
// which may be nil, has noted of the nodes' room, so a shortage is as old as the survey.
func (s *Scheduler) ResumeExplainer(earlier *Explainer, now time.Time) *Explainer {
	return s.explanations.At(now, earlier)
}

// Hopeless says why a job could never start, even in an idle cluster of today's nodes, or
// returns "". It also returns how many of its tasks wait.
func (s *Scheduler) Hopeless(id schema.JobID) (waiting int, why string) {
	if j := s.cluster.Jobs[id]; j != nil {
		return j.WaitingTasks(), s.explanations.Hopeless(j)
	}
	return 0, ""
}

// Borrows says how far a live job is beyond a guarantee, or would be once it is placed.
func (s *Scheduler) Borrows(id schema.JobID) (Borrowing, bool) {
	if j := s.cluster.Jobs[id]; j != nil {
		return explain.Borrows(s.cluster, j)
	}
	return Borrowing{}, false
}

// IsEvicted reports whether an eviction ends or has ended an attempt. It has not if the attempt
// ended by itself before the request to stop reached it.
func IsEvicted(attempt *schema.Attempt) bool {
	stop, exit := attempt.Stop, attempt.Exit
	return stop != nil && stop.Cause == schema.StopEvicted && (exit == nil || exit.Kind != schema.ExitOwn)
}
