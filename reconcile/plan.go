// Package reconcile is the planner. From a desired configuration and the live state of a
// cluster it works out what an apply would change. It has no clock and no I/O.
package reconcile

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// Live is the state of a cluster. The planner only reads it.
type Live struct {
	// Basis names the state.
	Basis    api.Basis
	Snapshot schema.Snapshot
	// Mark is where the scheduler stood at the snapshot. Only Prepare reads it.
	Mark scheduler.Mark
	// Now is when the change would be made, and NextJob the id that its first new job would get.
	Now     time.Time
	NextJob schema.JobID
	// Runs holds the newest run of each declared job.
	Runs map[schema.JobName]Run
	// TokenGroups is only for a plan's warnings.
	TokenGroups TokenGroups
	// OutOfTime, if set, reports whether the planner must stop following timers one by one.
	OutOfTime func() bool
	// CollectGarbage, if set, is called when the planner has dropped its copies and is about to make another.
	CollectGarbage func()
}

// Run is one run of a declared job.
type Run struct {
	ID schema.JobID
	// Verdict and Message are set once it is certain how the run ends, while tasks may still be stopping.
	Verdict schema.JobState
	Message string
	// RolloutFailure says why its rollout has stopped, if it has.
	RolloutFailure string
	// PausedFor says why the scheduler has paused it, if it has.
	PausedFor string
	// Finished is the run's record once it has ended, and nil while it is live.
	Finished *schema.Job
}

// RunOf describes a job. It keeps only a finished one, which no longer changes.
func RunOf(job *schema.Job) Run {
	run := Run{ID: job.ID, Verdict: job.Verdict, Message: job.Message}
	if job.Verdict == "" && job.Rolling != nil {
		run.RolloutFailure = job.Rolling.Failure
	}
	if job.Verdict == "" {
		run.PausedFor = job.PausedFor
	}
	if job.Finished() {
		run.Finished = job
	}
	return run
}

// Actions are what an apply does.
type Actions struct {
	// Changed is false if the apply has nothing to do.
	Changed bool
	// swaysScheduling is false if no job can fare differently for it, now or later.
	swaysScheduling bool
	Tally           Tally
	// Cancel holds the runs of the declared jobs that are removed or replaced.
	Cancel []Cancellation
	// Update holds the live runs that change in place.
	Update map[schema.JobID]schema.JobSpec
	// Moves says which of those a moved block takes to another queue.
	Moves []api.Move
	// Edited lists the live runs whose block asks for something else, other than a queue or a description.
	Edited []schema.JobID
	// Reopen holds the finished arrays that have gained tasks, each with its new spec.
	Reopen []schema.Job
	// Start names, in order, the declared jobs that get a new run.
	Start []schema.JobName
	// Roll holds those of them whose old runs are not cancelled, and give up their tasks a few at a time.
	Roll map[schema.JobName]bool
}

// Cancellation ends a run, unless it has finished.
type Cancellation = scheduler.Cancellation

// Plan says what applying a request would change. Its spec must be valid and canonical.
// A request that the cluster rules out gives an *api.Error.
func Plan(live Live, request api.PlanRequest) (api.Plan, error) {
	trial := newTrial(live, request.Spec)
	defer inBackground(trial.nodes)()
	changes, actions, err := resolve(live, request, trial)
	if err != nil {
		return api.Plan{}, err
	}
	trial.nodes() // From here on, only this goroutine uses the trial's scheduler.
	declared := declaredIn(request.Spec)
	plan := api.Plan{
		FormatVersion:   api.PlanFormatVersion,
		Cluster:         cmp.Or(live.Snapshot.Spec.Cluster.Name, request.Spec.Cluster.Name),
		Basis:           live.Basis,
		ResourceChanges: make([]api.ResourceChange, len(changes)),
		OutputChanges:   diffOutputs(live.Snapshot.Spec, request.Spec),
		Warnings:        warnings(trial, declared, jobsToTry(request.Spec, changes, actions)),
	}
	plan.Drift, plan.MendedDrift = drift(live, trial, declared, changes, actions)
	impact, ignored, resumed := impactOf(live, request.Spec, actions)
	mendRollouts(&plan, live, resumed)
	plan.Impact, plan.Warnings = impact, append(plan.Warnings, ignored...)
	keepDrift(&plan)
	plan.Warnings = append(plan.Warnings, windowWarnings(trial, changes)...)
	plan.Warnings = append(plan.Warnings, keptProtection(live.Snapshot.Spec, request.Spec)...)
	plan.Warnings = append(plan.Warnings, warnOfLostOutputs(live.Snapshot.Spec, request.Spec)...)
	plan.Warnings = append(plan.Warnings, groupWarnings(live.Snapshot.Spec, request.Spec, live.TokenGroups)...)
	for index, change := range changes {
		if plan.ResourceChanges[index], err = change.hidden(live.Snapshot.Spec, request.Spec).describe(); err != nil {
			return api.Plan{}, err
		}
	}
	return plan, nil
}

func resolve(live Live, request api.PlanRequest, trial *trial) ([]change, Actions, error) {
	if err := checkRequest(live.Snapshot.Spec, request); err != nil {
		return nil, Actions{}, err
	}
	changes, actions := decideRuns(live, request)
	// Under on_violation = "evict", any apply enforces the rules.
	actions.swaysScheduling = slices.ContainsFunc(changes, change.swaysScheduling) || request.Spec.Cluster.OnViolation == schema.EvictViolators
	if err := checkProtection(live.Snapshot.Spec, request.Spec, changes); err != nil {
		return nil, Actions{}, err
	}
	changes = withSettings(changes, request.Spec, diffMarks(live.Snapshot.Spec, request.Spec))
	changes = withSettings(changes, request.Spec, diffProtection(live.Snapshot.Spec, request.Spec))
	actions.Tally = tally(changes)
	actions.Changed = actions.Changed || len(changes) > 0 || !maps.Equal(live.Snapshot.Spec.Outputs, request.Spec.Outputs)
	moveJobs(live.Snapshot.Jobs, request.Spec, &actions)
	return changes, actions, checkCluster(live.Snapshot.Jobs, trial, changes, actions)
}

func (c change) describe() (api.ResourceChange, error) {
	described := api.Change{Actions: c.actions(), Arguments: make([]api.ArgumentChange, len(c.arguments)), Reason: c.reason}
	for index, argument := range c.arguments {
		described.Arguments[index] = argument.ArgumentChange
	}
	var err error
	if described.Before, err = json.Marshal(c.before); err == nil {
		described.After, err = json.Marshal(c.after)
	}
	return api.ResourceChange{Address: c.address.String(), Type: c.address.Type, Name: c.address.Name, Change: described}, err
}

func (c change) actions() []api.Action {
	switch {
	case c.before == nil:
		return []api.Action{api.Create}
	case c.after == nil:
		return []api.Action{api.Delete}
	case c.replaced:
		return []api.Action{api.Delete, api.Create}
	default:
		return []api.Action{api.Update}
	}
}
