package leader

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// censusSlice is how long a census keeps the loop before it lets other requests in.
	censusSlice = 5 * time.Millisecond
	// maxCensusExplaining bounds a census of waiting jobs that all ask for something different.
	maxCensusExplaining = time.Second
	maxDetailedTasks    = 100
)

// Census is a short account of every queue, node and job. It is taken over many visits to the loop,
// so its parts may be moments apart. It never changes, and any goroutine may read it.
type Census struct {
	Spec   *schema.Spec
	Status api.Status
	Queues []api.Queue
	// Nodes are ordered by name, and Jobs newest first.
	Nodes []NodeBrief
	Jobs  []JobBrief
	// Held is how long it kept the loop in all, and LongestHold how long at a time.
	Held, LongestHold time.Duration
}

// NodeBrief is a node and what runs on it.
type NodeBrief struct {
	scheduler.NodeStatus
	// DeclaredDrain is as in api.Node.
	DeclaredDrain string
	Tenants       []Tenant
}

// Tenant is a task that holds room on a node.
type Tenant struct {
	Job       schema.JobID
	Queue     schema.QueueName
	Resources schema.Amount
	GPUs      []schema.GPUSlot
}

// JobBrief is a job without its tasks.
type JobBrief struct {
	ID    schema.JobID     `json:"id"`
	Name  schema.JobName   `json:"name"`
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user"`
	State schema.JobState  `json:"state"`
	// Reason and Message are as in api.Job. A census that ran out of time leaves them out.
	Reason   schema.ReasonCode `json:"reason"`
	Message  string            `json:"message"`
	Priority int               `json:"priority"`
	Replicas int               `json:"replicas"`
	// Running counts the tasks that hold room, and Node is that of the first.
	Running int             `json:"running"`
	Node    schema.NodeName `json:"node"`
	Command []string        `json:"-"`
	// Request is what each task asks for, before the cluster's defaults.
	Request     schema.Amount `json:"-"`
	SubmittedAt time.Time     `json:"submitted_at"`
	EndedAt     time.Time     `json:"ended_at,omitzero"`
}

// censusTaker is a census under way.
type censusTaker struct {
	Census
	names     []schema.NodeName
	ids       []schema.JobID
	explainer *scheduler.Explainer
	// explainUntil is the value of Held at which reasons are no longer worked out.
	explainUntil time.Duration
}

// Census lets scheduling go on between its visits. It leaves out the nodes and jobs that arrive
// after it has begun.
func (l *Leader) Census(ctx context.Context) (*Census, error) {
	c := new(censusTaker)
	if err := c.visit(ctx, l, c.begin); err != nil {
		return nil, err
	}
	slices.Sort(c.names)
	slices.Sort(c.ids)
	slices.Reverse(c.ids)
	c.Nodes, c.Jobs = make([]NodeBrief, 0, len(c.names)), make([]JobBrief, 0, len(c.ids))
	err := c.visit(ctx, l, func(s *state) { c.Queues = viewAll(s.scheduler.Queues(), viewQueue) })
	for err == nil && len(c.names) > 0 {
		err = c.visit(ctx, l, c.takeNodes)
	}
	c.explainUntil = c.Held + maxCensusExplaining
	for err == nil && len(c.ids) > 0 {
		err = c.visit(ctx, l, c.takeJobs)
	}
	if err != nil {
		return nil, err
	}
	for index := range c.Nodes {
		countNode(&c.Status, &c.Nodes[index].NodeStatus)
	}
	for index := range c.Jobs {
		c.Status.Jobs[c.Jobs[index].State]++
	}
	return new(c.Census), nil
}

func (c *censusTaker) visit(ctx context.Context, l *Leader, read func(*state)) error {
	held, err := visit(ctx, l, nil, func(s *state) (time.Duration, error) {
		start := time.Now()
		read(s)
		return time.Since(start), nil
	})
	c.Held, c.LongestHold = c.Held+held, max(c.LongestHold, held)
	return err
}

func (c *censusTaker) begin(s *state) {
	c.Spec, c.Status = s.live.Spec, s.blankStatus()
	c.names = slices.AppendSeq(make([]schema.NodeName, 0, len(s.nodes)), maps.Keys(s.nodes))
	c.ids = slices.AppendSeq(make([]schema.JobID, 0, len(s.jobs.entries)), maps.Keys(s.jobs.entries))
}

// forASlice calls take with at least one item, and returns those that the time did not suffice for.
func forASlice[Item any](items []Item, take func(Item)) []Item {
	start := time.Now()
	for index, item := range items {
		if take(item); time.Since(start) >= censusSlice {
			return items[index+1:]
		}
	}
	return nil
}

func (c *censusTaker) takeNodes(s *state) {
	c.names = forASlice(c.names, func(name schema.NodeName) {
		if status, found := s.scheduler.Node(name); found {
			c.Nodes = append(c.Nodes, NodeBrief{status, s.drainingBlock(status), s.tenantsOf(name)})
		}
	})
}

func (s *state) tenantsOf(node schema.NodeName) []Tenant {
	return viewAll(s.scheduler.AttemptsOn(node), func(id schema.AttemptID) Tenant {
		job := s.job(id.Job)
		attempt := &job.Tasks[id.Task].Attempt
		return Tenant{id.Job, job.Spec.Queue, attempt.Resources, attempt.GPUs}
	})
}

func (c *censusTaker) takeJobs(s *state) {
	if c.Held < c.explainUntil {
		c.explainer = s.scheduler.ResumeExplainer(c.explainer, s.now)
	} else {
		c.explainer = nil
	}
	c.ids = forASlice(c.ids, func(id schema.JobID) {
		if job := s.job(id); job != nil {
			c.Jobs = append(c.Jobs, briefJob(job, c.explainer))
		}
	})
}

// briefJob gives no reason if explainer is nil.
func briefJob(job *schema.Job, explainer *scheduler.Explainer) JobBrief {
	brief := JobBrief{
		ID: job.ID, Name: job.Name, Queue: job.Spec.Queue, User: job.Spec.User, State: job.State(), Message: job.Message,
		Priority: job.Spec.Priority, Replicas: job.Spec.Replicas, Command: job.Spec.Command, Request: job.Spec.Resources,
		SubmittedAt: job.SubmittedAt, EndedAt: job.EndedAt,
	}
	if job.Finished() {
		return brief
	}
	for index := range job.Tasks {
		if task := &job.Tasks[index]; task.State.HoldsRoom() {
			if brief.Running++; brief.Running == 1 {
				brief.Node = task.Attempt.Node
			}
		}
	}
	if explainer != nil {
		if reason, waits := explainer.Reason(job.ID); waits {
			brief.Reason, brief.Message = reason.Code, reason.Message
		}
	}
	return brief
}

// JobDetail is one job with its first tasks, which is cheap however many it has.
type JobDetail struct {
	JobBrief
	// Charge is what each task is charged.
	Charge schema.Amount
	Tasks  []api.Task
	// Placed counts the tasks that have ever been placed.
	Placed int
}

// JobDetail returns the job with that id or name.
func (l *Leader) JobDetail(ctx context.Context, caller Caller, reference string) (JobDetail, error) {
	return visit(ctx, l, nil, func(s *state) (JobDetail, error) {
		id, err := s.findJob(caller, reference)
		if err != nil {
			return JobDetail{}, err
		}
		job := s.job(id)
		return JobDetail{
			JobBrief: briefJob(job, s.roundExplainer()), Charge: s.live.Spec.Cluster.Charge(job.Spec.Resources), Placed: len(job.Tasks),
			Tasks: viewAll(job.Tasks[:min(len(job.Tasks), maxDetailedTasks)], func(task schema.Task) api.Task { return s.viewTask(id, task) }),
		}, nil
	})
}
