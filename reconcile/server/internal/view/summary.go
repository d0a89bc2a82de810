package view

import (
	"context"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// maxSummaryExplaining bounds a summary of many different requests whose reasons each take a look at many nodes.
const maxSummaryExplaining = 5 * time.Second

// Status counts the cluster's nodes, jobs and resources.
func (m Model) Status(ctx context.Context) (api.Status, error) {
	return read(ctx, m, func(r *Reader) (api.Status, error) {
		status := r.blankStatus()
		status.Jobs = r.Jobs.CountByState()
		for _, node := range r.Scheduler.Nodes() {
			countNode(&status, &node)
		}
		return status, nil
	})
}

// blankStatus has counted no node and no job yet, but for those that have drifted.
func (r *Reader) blankStatus() api.Status {
	return api.Status{
		Name: r.Live.Spec.Cluster.Name, ClusterID: r.Cluster, Scheduling: r.Scheduling, Sync: r.gitSync(),
		Version: r.Live.Number, AppliedAt: r.Live.AppliedAt, AppliedBy: r.Live.AppliedBy, Message: r.Live.Message, Commit: api.GitCommit(r.Live.Commit),
		Nodes: map[schema.NodeState]int{}, Jobs: map[schema.JobState]int{}, Capacity: schema.Amount{}, Allocated: schema.Amount{},
		DriftedJobs: r.driftedJobs(), Windows: All(r.Scheduler.Windows(), viewWindow),
	}
}

func countNode(status *api.Status, node *scheduler.NodeStatus) {
	status.Nodes[node.State]++
	if node.State == schema.NodeReady && node.Message != "" {
		status.UnavailableNodes++
	}
	if node.Node.Simulated {
		status.SimulatedNodes++
	}
	if !node.Node.Lost {
		addTo(status.Capacity, node.Offered)
		addTo(status.Allocated, node.Allocated)
	}
}

func addTo(sum, amount schema.Amount) {
	for resource, quantity := range amount {
		sum[resource] += quantity
	}
}

func (r *Reader) driftedJobs() int { return len(r.driftedRuns()) }

// driftedRuns returns the runs of declared jobs that a plan would list as drift.
func (r *Reader) driftedRuns() (drifted []*schema.Job) {
	for _, job := range r.Jobs.CurrentRuns() {
		if reconcile.RunOf(job).HasDrifted() {
			drifted = append(drifted, job)
		}
	}
	return drifted
}

// gitSync returns a copy of the last report, or nil if there has been none.
func (r *Reader) gitSync() *api.SyncStatus {
	if r.GitSync.State == "" {
		return nil
	}
	return new(r.GitSync)
}

// Summary is a short account of every queue and node, and of the live and recently finished jobs. It is taken
// over many visits to the loop, so its parts may be moments apart. It never changes, and any goroutine may read it.
type Summary struct {
	Spec   *schema.Spec
	Status api.Status
	Queues []api.Queue
	// Capacities holds what queues divide: that of each partition, and under "" the shared one.
	Capacities map[schema.PoolName]schema.Amount
	// Nodes are ordered by name, and Jobs newest first.
	Nodes []NodeSummary
	Jobs  []JobSummary
	// Drifted holds the jobs that Status.DriftedJobs counts, each with its drift as its Message.
	Drifted []JobSummary
	// Held is how long it kept the loop in all, and LongestHold how long at a time.
	Held, LongestHold time.Duration
}

// NodeSummary is a node and what runs on it.
type NodeSummary struct {
	scheduler.NodeStatus
	// DeclaredDrain and Windows are as in api.Node.
	DeclaredDrain string
	Windows       []api.NodeWindow
	Tasks         []TaskSummary
	// LostCause and LostAt are zero unless the node is lost. An older release did not record the time.
	LostCause string
	LostAt    time.Time
}

// TaskSummary is a task that holds room on a node.
type TaskSummary struct {
	Job       schema.JobID
	Queue     schema.QueueName
	Resources schema.Amount
	GPUs      []schema.GPUSlot
}

// Summary leaves out the nodes and jobs that arrive after it has begun.
func (m Model) Summary(ctx context.Context) (*Summary, error) {
	summary, s := new(Summary), &scan{model: m}
	var names []schema.NodeName
	var ids []schema.JobID
	s.visit(ctx, func(r *Reader) {
		summary.Spec, summary.Status = r.Live.Spec, r.blankStatus()
		summary.Status.Jobs = r.Jobs.CountByState()
		summary.Drifted = All(r.driftedRuns(), func(job *schema.Job) JobSummary {
			drifted := r.summarizeJob(job, nil)
			drifted.Message = reconcile.DescribeDrift(reconcile.RunOf(job))
			return drifted
		})
		names, ids = slices.Collect(r.Nodes.Names()), r.Jobs.IDs(true)
	})
	s.visit(ctx, func(r *Reader) {
		summary.Queues, summary.Capacities = All(r.Scheduler.Queues(), viewQueue), r.Scheduler.Capacities()
	})
	slices.Sort(names)
	slices.Sort(ids)
	slices.Reverse(ids)
	summary.Nodes, summary.Jobs = make([]NodeSummary, 0, len(names)), make([]JobSummary, 0, len(ids))
	scanEach(ctx, s, names, func(r *Reader, name schema.NodeName) {
		if status, found := r.Scheduler.Node(name); found {
			summary.Nodes = append(summary.Nodes, NodeSummary{status, r.drainingBlock(status), r.windowsOn(status), r.tasksOn(name), r.lostCause(&status.Node), r.Nodes.Get(name).LostAt})
		}
	})
	explainUntil := s.held + maxSummaryExplaining
	scanEach(ctx, s, ids, func(r *Reader, id schema.JobID) {
		var explain func() *scheduler.Explainer
		if s.held < explainUntil {
			explain = func() *scheduler.Explainer { return s.explain(r) }
		}
		if job := r.Jobs.Get(id); job != nil {
			summary.Jobs = append(summary.Jobs, r.summarizeJob(job, explain))
		}
	})
	for index := range summary.Nodes {
		countNode(&summary.Status, &summary.Nodes[index].NodeStatus)
	}
	summary.Held, summary.LongestHold = s.held, s.longestHold
	return summary, s.err
}

func (r *Reader) lostCause(node *schema.Node) string {
	switch known := r.Nodes.Get(node.Name); {
	case !node.Lost:
		return ""
	case node.Simulated:
		return "it is not among this server's simulated nodes"
	case known != nil && known.HasAgentStopped():
		return "its agent was stopped, and has not come back"
	default:
		return "its agent has been silent for longer than node_lost_after"
	}
}

func (r *Reader) tasksOn(node schema.NodeName) []TaskSummary {
	return All(r.Scheduler.AttemptsOn(node), func(id schema.AttemptID) TaskSummary {
		job := r.Jobs.Get(id.Job)
		attempt := &job.Tasks[id.Task].Attempt
		return TaskSummary{id.Job, job.Spec.Queue, attempt.Resources, attempt.GPUs}
	})
}
