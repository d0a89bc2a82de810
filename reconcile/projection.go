package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// projection is the real scheduler, run on a copy of a cluster. No job arrives, no task ends that
// the scheduler has not asked to, and one that it has asked ends before the clock moves on.
type projection struct {
	*scheduler.Scheduler
	// start is when the change is made, and now is how far the clock has got.
	start, now time.Time
	// jobs holds those that have changed in the projection, finished ones too.
	jobs map[schema.JobID]*schema.Job
	// These are attempts as they were when it happened. placed has those from before the clock
	// first moved, and placedLater the rest.
	placed, placedLater, stopped []projected
}

type projected struct {
	id schema.AttemptID
	schema.Attempt
	// awaits is what must happen before its stop begins, apart from a timer.
	awaits string
	// needsApproval marks a stop that the change does not ask for by name.
	needsApproval bool
}

// gpuHoursLost is the GPU time that an attempt has had when it is stopped.
func (a projected) gpuHoursLost() float64 {
	if a.Stop == nil {
		return 0
	}
	return max(a.Stop.At.Sub(a.PlacedAt), 0).Hours() * float64(a.Resources[schema.GPU]) / float64(schema.Whole)
}

func newProjection(s *scheduler.Scheduler, now time.Time) *projection {
	return &projection{Scheduler: s, start: now, now: now, jobs: make(map[schema.JobID]*schema.Job)}
}

// project plays a cluster's future on a scheduler that was made from its snapshot, until no task is stopping.
func project(live Live, copied *scheduler.Scheduler) *projection {
	p := newProjection(copied, live.Now)
	var stopping []schema.AttemptID
	for _, job := range live.Snapshot.Jobs {
		for _, task := range job.Tasks {
			if task.State == schema.TaskStopping {
				stopping = append(stopping, schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number})
			}
		}
	}
	p.settle(stopping, "")
	return p
}

func (p *projection) settle(stopping []schema.AttemptID, awaits string) {
	for {
		p.Schedule(p.now)
		changes, events := p.TakeChanges()
		stopping = append(stopping, p.record(changes, events, awaits)...)
		isRolling := p.AssumeReady(p.now) // So a plan sees a rollout to its end.
		if len(stopping) == 0 && !isRolling {
			return
		}
		for _, id := range stopping {
			p.Ended(p.now, id, schema.Exit{Kind: schema.ExitStopped, At: p.now})
		}
		stopping = nil
		awaits = cmp.Or(awaits, "other tasks have stopped")
	}
}

// wake plays on, with some nodes reporting and taking work again.
func (p *projection) wake(nodes []schema.Node) {
	for _, node := range nodes {
		node.Unavailable, node.Silent = "", false
		p.SetNode(p.now, node)
	}
	p.settle(nil, "the nodes that take no work for now are back")
}

// advance moves the clock, and plays what has fallen due.
func (p *projection) advance(to time.Time) *projection {
	p.now = to
	if p.HasWork(to) { // A server makes no pass without, and one that read the pasts anew could decide otherwise.
		p.settle(nil, "")
	}
	return p
}

// record takes in what the scheduler has decided, and returns the attempts that it asked to stop.
func (p *projection) record(changes []scheduler.Change, events []scheduler.Event, awaits string) (stopping []schema.AttemptID) {
	for _, change := range changes {
		p.jobs[change.Job.ID] = change.Job
	}
	placed := &p.placed
	if p.now.After(p.start) {
		placed = &p.placedLater
	}
	for _, event := range events {
		switch id := event.Attempt; event.Kind {
		case scheduler.Placed:
			*placed = append(*placed, projected{id: id, Attempt: schema.Attempt{Allocation: event.Allocation, PlacedAt: p.now}})
		case scheduler.StopAsked:
			p.stopped = append(p.stopped, projected{id: id, Attempt: p.attempt(id), awaits: awaits})
			stopping = append(stopping, id)
		}
	}
	return stopping
}

// attempt returns a recent attempt of a job that has changed in the projection.
func (p *projection) attempt(id schema.AttemptID) schema.Attempt {
	task := &p.jobs[id.Job].Tasks[id.Task]
	if index := slices.IndexFunc(task.Earlier, func(earlier schema.Attempt) bool { return earlier.Number == id.Number }); index >= 0 {
		return task.Earlier[index]
	}
	return task.Attempt
}

// applied returns a scheduler to which an apply has been done, in the order in which a server does it.
func applied(live Live, desired *schema.Spec, actions Actions) *scheduler.Scheduler {
	s := scheduler.NewReconfigured(live.Snapshot, live.Now, desired, actions.Update, actions.Cancel...)
	startRuns(s, live, actions, false)
	return s
}

// startRuns hands a reconfigured scheduler the jobs that an apply reopens or creates, and returns the latter.
func startRuns(s *scheduler.Scheduler, live Live, actions Actions, byAdmin bool) (created []schema.Job) {
	for _, job := range actions.Reopen {
		job.ByAdmin = job.ByAdmin && byAdmin
		s.Reopen(live.Now, job)
	}
	runs := newestRunsOf(live, actions)
	runs.relink(s, live, actions)
	for index, name := range actions.Start {
		job := schema.Job{
			ID: live.NextJob + schema.JobID(index), Name: name, Declared: true, ByAdmin: byAdmin,
			Spec: new(s.Spec().CanonicalJob(s.Spec().Jobs[name])), SubmittedAt: live.Now,
		}
		if actions.Roll[name] {
			job.Rolling = &schema.Rolling{Since: live.Now}
		}
		job.Dependencies = runs.dependenciesOf(job.Spec)
		s.Submit(job)
		created = append(created, job)
	}
	return created
}

// byJob groups attempts by job, in the order of the jobs' ids.
func byJob(attempts []projected) (groups [][]projected) {
	attempts = slices.Clone(attempts)
	slices.SortStableFunc(attempts, func(a, b projected) int { return cmp.Compare(a.id.Job, b.id.Job) })
	for index, attempt := range attempts {
		if index == 0 || attempt.id.Job != attempts[index-1].id.Job {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], attempt)
	}
	return groups
}

// beyond returns the attempts that other does not have.
func beyond(attempts, other []projected) []projected {
	known := make(map[schema.AttemptID]bool, len(other))
	for _, attempt := range other {
		known[attempt.id] = true
	}
	return slices.DeleteFunc(slices.Clone(attempts), func(attempt projected) bool { return known[attempt.id] })
}

// stoppedFor returns the attempts that were asked to stop for one of some causes.
func (p *projection) stoppedFor(causes ...schema.StopCause) []projected {
	return slices.DeleteFunc(slices.Clone(p.stopped), func(attempt projected) bool { return !slices.Contains(causes, attempt.Stop.Cause) })
}
