package reconcile

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// Prepared is the part of an apply whose cost grows with the cluster. It is made from a copy of
// the state, so the leader need not wait for it.
type Prepared struct {
	request api.ApplyRequest
	// basis and mark say what the copy was of.
	basis api.Basis
	mark  scheduler.Mark
	// refusal is what Plan would have answered, if that is an error.
	refusal  error
	trial    *trial
	updated  []schema.JobID
	foreseen foresight
	// draft is nil if the apply is refused, or has nothing to do.
	draft *scheduler.Draft
}

// Prepare takes a request whose spec is valid and canonical. A refusal is left to Resolve.
func Prepare(live Live, request api.ApplyRequest) *Prepared {
	p := &Prepared{request: request, basis: live.Basis, mark: live.Mark, trial: newTrial(live, request.Spec)}
	p.refusal = checkAssumption(live.Snapshot.Spec, request)
	if p.refusal != nil {
		return p
	}
	var actions Actions
	_, actions, p.refusal = resolve(live, request.PlanRequest, p.trial)
	if p.refusal != nil || !actions.Changed {
		return p
	}
	p.updated = slices.Collect(maps.Keys(actions.Update))
	p.foreseen = foresee(live, request, actions)
	if live.CollectGarbage != nil {
		live.CollectGarbage()
	}
	p.draft = scheduler.NewDraft(live.Snapshot, live.Mark, Stored(live.Snapshot.Spec, request.Spec))
	return p
}

// Basis names the state that the apply was prepared from.
func (p *Prepared) Basis() api.Basis { return p.basis }

// Commit is the cluster at the moment of an apply, under the configuration that it was prepared from.
type Commit struct {
	// Live has no snapshot: Scheduler stands for it, with all its changes taken.
	Live
	Scheduler *scheduler.Scheduler
	// IsScheduling says that passes run, and that Scheduler has had its pass for Now.
	IsScheduling bool
	ByAdmin      bool
}

// Outcome is an apply that may be committed. It is empty unless its actions are Changed.
type Outcome struct {
	Actions
	// Scheduler has carried the actions out, with these changes and events.
	Scheduler *scheduler.Scheduler
	Changes   []scheduler.Change
	Events    []scheduler.Event
	// Created holds the new runs as they were submitted.
	Created []schema.Job
}

// Resolve carries out Plan's answer to the same request on a scheduler of its own, or returns the same
// error. It also refuses to evict or stop more than the request allows. It may be called only once.
func (p *Prepared) Resolve(commit Commit) (Outcome, error) {
	if p.draft == nil {
		return Outcome{}, p.refusal
	}
	live, atStake := commit.Live, p.jobsAtStake(commit)
	live.Snapshot = schema.Snapshot{Spec: commit.Scheduler.Spec(), Jobs: recordsOf(commit.Scheduler, atStake)}
	_, actions, err := resolve(live, p.request.PlanRequest, p.trial)
	if err != nil {
		return Outcome{}, err
	}
	next := p.draft.CatchUp(commit.Scheduler, live.Now, actions.Update, actions.Cancel...)
	if !commit.ByAdmin {
		for _, id := range actions.Edited {
			next.DropAdmin(id)
		}
	}
	outcome := Outcome{Actions: actions, Scheduler: next, Created: startRuns(next, live, actions, commit.ByAdmin)}
	if commit.IsScheduling {
		next.Schedule(live.Now)
	}
	outcome.Changes, outcome.Events = next.TakeChanges()

	for _, change := range outcome.Changes {
		atStake = append(atStake, change.Job.ID)
	}
	live.Snapshot.Jobs = recordsOf(commit.Scheduler, atStake)
	c := comparison{
		live: live, desired: p.request.Spec, actions: actions, evictedSoon: p.foreseen.evictedSoon,
		before: &projection{stopped: p.foreseen.stoppedAnyway}, after: newProjection(next, live.Now),
	}
	c.after.record(outcome.Changes, outcome.Events, "")
	if err := checkApproval(c, commit.Scheduler, p.request, p.foreseen); err != nil {
		return Outcome{}, err
	}
	return outcome, nil
}

// jobsAtStake returns the jobs that the apply could name or be refused for: the declared runs,
// those that it moves, and those that Prepare has not seen as they are now.
func (p *Prepared) jobsAtStake(commit Commit) []schema.JobID {
	ids := append(commit.Scheduler.JobsChangedSince(p.mark), p.updated...)
	for name := range commit.Runs {
		for _, job := range commit.Scheduler.RunsOf(name) {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

// recordsOf returns those of some jobs that are live, by id.
func recordsOf(s *scheduler.Scheduler, ids []schema.JobID) (jobs []schema.Job) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if job := s.Job(id); job != nil {
			jobs = append(jobs, *job)
		}
	}
	return jobs
}
