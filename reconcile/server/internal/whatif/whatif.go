// Package whatif works out dry runs and explanations on a copy of the cluster, outside the leader's loop.
package whatif

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// forecastTime is what all forecasts of one request may take together.
const forecastTime = 3 * time.Second

// Sandbox is a copy of the cluster that one request may change.
type Sandbox struct {
	scheduler *scheduler.Scheduler
	nodes     map[schema.NodeName]schema.Node
	nextJob   schema.JobID
	now       time.Time
	// scheduling is false if no server runs.
	scheduling bool
	// outOfTime reports whether forecasts must end.
	outOfTime func() bool
}

// New loads a snapshot into a scheduler of its own. Its forecasts end with ctx, if not before.
func New(ctx context.Context, snapshot schema.Snapshot, nextJob schema.JobID, now time.Time, scheduling bool) *Sandbox {
	s := &Sandbox{scheduler: scheduler.New(snapshot), nextJob: nextJob, now: now, scheduling: scheduling}
	s.nodes = make(map[schema.NodeName]schema.Node, len(snapshot.Nodes))
	for _, node := range snapshot.Nodes {
		s.nodes[node.Name] = node
	}
	deadline := time.Now().Add(forecastTime)
	s.outOfTime = func() bool { return ctx.Err() != nil || time.Now().After(deadline) }
	return s
}

// Submit previews a request's jobs, under the ids that they would get.
func (s *Sandbox) Submit(request *admission.Request) ([]api.Preview, error) {
	jobs, err := request.Admit(s.scheduler.Spec())
	if err != nil {
		return nil, err
	}
	for index, job := range jobs {
		job.ID, job.SubmittedAt = s.nextJob+schema.JobID(index), s.now
		s.scheduler.Submit(job)
	}
	s.scheduler.Schedule(s.now)
	changes, _ := s.scheduler.TakeChanges()
	previews := make([]api.Preview, len(jobs))
	for _, change := range changes {
		if change.Job.ID >= s.nextJob {
			previews[change.Job.ID-s.nextJob] = s.previewJob(change.Job)
			previews[change.Job.ID-s.nextJob].Roles = view.Roles(&s.scheduler.Spec().Cluster, request.Caller(), change.Job)
		}
	}
	for _, change := range changes {
		s.addVictim(previews, change.Job)
	}
	s.addWaits(previews)
	return previews, nil
}

func (s *Sandbox) previewJob(job *schema.Job) api.Preview {
	preview := api.Preview{
		Name: job.Name, Queue: job.Spec.Queue, User: job.Spec.User, Replicas: job.Spec.Replicas, GPUNeeds: view.GPUNeedsOf(job),
		Resources: s.scheduler.Spec().Cluster.Charge(job.Spec.GroupOf(0).Spec.Resources), State: job.State(), Message: job.Message,
		Tasks: view.All(view.Placed(job.Tasks), func(task schema.Task) api.Task { return s.viewTask(job, task) }), Victims: []api.Victim{},
	}
	if job.Reservation == schema.Claim {
		for _, allocation := range job.Reserved {
			task := schema.Task{Index: len(preview.Tasks), State: schema.TaskPending, Attempt: schema.Attempt{Number: 1, Allocation: allocation}}
			preview.Tasks = append(preview.Tasks, s.viewTask(job, task))
		}
	}
	return preview
}

func (s *Sandbox) viewTask(job *schema.Job, task schema.Task) api.Task {
	task.Index = job.Spec.IndexAt(task.Index)
	return view.TaskOn(s.nodes[task.Attempt.Node], job, &task)
}

// addVictim adds a job to the preview of each new job that has evicted tasks of it.
func (s *Sandbox) addVictim(previews []api.Preview, job *schema.Job) {
	for _, task := range job.Tasks {
		stop := task.Attempt.Stop
		if stop == nil || stop.Cause != schema.StopEvicted || stop.For < s.nextJob {
			continue
		}
		victims := &previews[stop.For-s.nextJob].Victims
		at, found := slices.BinarySearchFunc(*victims, job.ID, func(victim api.Victim, id schema.JobID) int { return cmp.Compare(victim.ID, id) })
		if !found {
			*victims = append(*victims, api.Victim{ID: job.ID, Name: job.Name, Queue: job.Spec.Queue, User: job.Spec.User, Message: s.whyEvicted(job, stop)})
		}
		task.State, task.Attempt.Stop = schema.TaskRunning, nil
		if task.Attempt.StartedAt.IsZero() {
			task.State = schema.TaskStarting
		}
		(*victims)[at].Tasks = append((*victims)[at].Tasks, s.viewTask(job, task))
	}
}

// whyEvicted also says if the eviction is the job's end, and so that of others.
func (s *Sandbox) whyEvicted(job *schema.Job, stop *schema.Stop) string {
	why := view.EvictionCause(stop)
	if job.Spec.OnEvict != schema.FailOnEvict {
		return why
	}
	why += fmt.Sprintf("; it will not run again (on_evict = %q)", job.Spec.OnEvict)
	needsIt := func(d schema.Dependency) bool { return d.Job == job.ID && d.Requires.NeedsSuccess() }
	if slices.ContainsFunc(s.scheduler.Dependants(job.ID), func(other *schema.Job) bool { return slices.ContainsFunc(other.Dependencies, needsIt) }) {
		why += ", and the jobs that wait for its success are cancelled"
	}
	return why
}

// addWaits gives each waiting job its reason. Each forecast takes a copy of its own.
func (s *Sandbox) addWaits(previews []api.Preview) {
	explainer, snapshot, explained := s.scheduler.Explainer(s.now), sync.OnceValue(s.scheduler.Snapshot), 0
	for index := range previews {
		preview, id := &previews[index], s.nextJob+schema.JobID(index)
		reason, waits := explainer.Reason(id)
		if !waits {
			continue
		}
		preview.Reason, preview.Message = reason.Code, reason.Message
		explained++
		if explained <= api.MaxExplained {
			preview.Wait = s.explainWait(explainer, id)
			preview.Wait.Estimate = s.estimate(id, reason.Code, func() *scheduler.Scheduler { return scheduler.New(snapshot()) })
		}
	}
}

// Explain says why a job waits and until when, or returns nil if it does not. It uses up the sandbox.
func (s *Sandbox) Explain(id schema.JobID, reason schema.ReasonCode) *api.Wait {
	wait := s.explainWait(s.scheduler.Explainer(s.now), id)
	if wait != nil {
		wait.Estimate = s.estimate(id, reason, func() *scheduler.Scheduler { return s.scheduler })
	}
	return wait
}

// explainWait leaves out the estimate. It returns nil if no task of the job waits.
func (s *Sandbox) explainWait(explainer *scheduler.Explainer, id schema.JobID) *api.Wait {
	found, waits := explainer.Explain(id)
	if !waits {
		return nil
	}
	return &api.Wait{
		Role: found.Role, Tasks: found.Tasks, Limits: view.All(found.Limits, viewLimit), Nodes: found.Nodes, NodesWithRoom: found.NodesWithRoom,
		RuledOut: view.All(found.RuledOut, func(nodes scheduler.RuledOut) api.RuledOut { return api.RuledOut(nodes) }),
		Place:    found.Place, WaitingJobs: found.Waiting,
		Reservation: s.scheduler.Job(id).Reservation, ReservedNodes: append([]schema.NodeName{}, found.Reserved...),
	}
}

func viewLimit(limit scheduler.Limit) api.Limit {
	of := func(quantity schema.Quantity) schema.Amount { return schema.Amount{limit.Resource: quantity} }
	return api.Limit{
		Queue: limit.Queue, PerUser: limit.Kind == scheduler.UserLimit, Total: limit.Kind == scheduler.TotalLimit, Resource: limit.Resource,
		Limit: of(limit.Limit), Used: of(limit.Used), Need: of(limit.Need), Soft: limit.Soft, Binding: limit.Binds(),
	}
}

// estimate says when a waiting job is next placed. It uses up the scheduler that spare returns.
func (s *Sandbox) estimate(id schema.JobID, reason schema.ReasonCode, spare func() *scheduler.Scheduler) api.Estimate {
	tooSlow := api.Estimate{Message: fmt.Sprintf("working it out takes more than the %s that a request may use", forecastTime)}
	switch {
	case reason == schema.ReasonNeverFits:
		return api.Estimate{Message: "it waits for the nodes or the configuration to change"}
	case reason == schema.ReasonPaused:
		return api.Estimate{Message: "it waits to be unpaused"}
	case reason == schema.ReasonUserDisabled:
		return api.Estimate{Message: "it waits for its user to be enabled"}
	case reason == schema.ReasonQueuePaused:
		return api.Estimate{Message: "it waits for its queue to be opened"}
	case reason == schema.ReasonReplacing && s.scheduler.Job(id).Rolling != nil:
		return api.Estimate{Message: "its next task starts once those before it are ready, and the old one has stopped"}
	case s.outOfTime():
		return tooSlow
	}
	future := spare()
	at, known := future.Forecast(s.outOfTime, s.now, id)
	switch {
	case known && s.scheduling && !at.After(s.now): // The forecast has taken something for done that is not.
		return api.Estimate{Message: "it waits for tasks that should have stopped by now, or for a silent node to report"}
	case known:
		seconds := int64((at.Sub(s.now) + time.Second - 1) / time.Second) // Rounded up, since 0 means now.
		return api.Estimate{At: at, Seconds: &seconds, Message: s.assumptions(reason)}
	case future.Job(id) == nil && reason == schema.ReasonDependency:
		return api.Estimate{Message: "it is cancelled or expires first, if the jobs before it run for their whole time limits"}
	case future.Job(id) == nil:
		return api.Estimate{Message: "its max_wait ends before time limits make room for it"}
	case s.outOfTime():
		return tooSlow
	case reason == schema.ReasonDependency:
		return api.Estimate{Message: "no time limit tells when the jobs before it end, or when there is room after that"}
	default:
		return api.Estimate{Message: "no time limit in sight makes room for it, so it waits for a task to end or for the cluster to change"}
	}
}

func (s *Sandbox) assumptions(reason schema.ReasonCode) string {
	always := "no other job arrives, the nodes stay as they are, tasks run for their whole time limits, and evicted ones use their whole grace"
	if reason == schema.ReasonDependency {
		always = "the jobs before it end as it requires, " + always
	}
	if s.scheduling {
		return "assumes that " + always
	}
	return "assumes that a server starts now, " + always
}
