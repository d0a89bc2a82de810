package reconcile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// liveRuns holds the runs of each declared job that have no verdict, oldest first. A rollout has several.
type liveRuns map[schema.JobName][]*schema.Job

func liveRunsOf(live Live) liveRuns {
	runs := liveRuns{}
	for index := range live.Snapshot.Jobs {
		if job := &live.Snapshot.Jobs[index]; job.Declared && job.Verdict == "" {
			runs[job.Name] = append(runs[job.Name], job)
		}
	}
	return runs
}

// cancel ends a declared job's newest run, and any older ones that a rollout has left.
func (a *Actions) cancel(newest Run, runs []*schema.Job, message string) {
	for _, job := range runs {
		if job.ID != newest.ID {
			a.Cancel = append(a.Cancel, Cancellation{ID: job.ID, Message: message})
		}
	}
	a.Cancel = append(a.Cancel, Cancellation{ID: newest.ID, Message: message})
}

// cannotRollOn reports whether a change that would be in place leaves a rollout that is under way with a job that cannot roll.
func cannotRollOn(runs []*schema.Job, block schema.JobSpec) bool {
	return len(runs) > 0 && runs[len(runs)-1].Rolling != nil && !block.CanRoll()
}

// replace gives a declared job a new run, and says in the plan how a service's old tasks go.
func (a *Actions) replace(change *change, newest Run, runs []*schema.Job, desired *schema.Spec) {
	name := schema.JobName(change.address.Name)
	block := desired.Jobs[name]
	delete(a.Update, newest.ID)
	a.Start = append(a.Start, name)
	if !block.IsService() || !slices.ContainsFunc(runs, (*schema.Job).HasStarted) {
		a.cancel(newest, runs, scheduler.Replaced)
		return
	}
	if why := whyNotRoll(name, runs, desired); why != "" {
		a.cancel(newest, runs, scheduler.Replaced)
		if block.Replicas > 1 {
			change.addReason(why)
		}
		return
	}
	if a.Roll == nil {
		a.Roll = map[schema.JobName]bool{}
	}
	a.Roll[name] = true
	if block.Replicas > 1 {
		change.addReason(fmt.Sprintf("it rolls, %s at a time", counted(min(block.RolloutTerms().MaxUnavailable, block.Replicas), "task")))
	}
}

// whyNotRoll says why a service's live runs must stop whole, or returns "".
func whyNotRoll(name schema.JobName, runs []*schema.Job, desired *schema.Spec) string {
	block := desired.Jobs[name]
	switch {
	case block.IsGang() && len(block.Roles) == 0 && block.Nodes == 0:
		return "it is a gang, so it stops whole; with gang = false it would roll"
	case block.IsGang():
		return "it is a gang, so it stops whole"
	case !block.CanRoll():
		return "it has after_task or max_parallel, so it stops whole"
	}
	for _, old := range runs {
		switch {
		case !old.Spec.CanRoll():
			return "it stops whole this time, since its old run cannot roll"
		case !slices.Equal(old.Spec.Indexes, block.Indexes):
			return "it stops whole this time, since its indexes change"
		case len(losses(old.Spec, desired, setOf(desired.Leaves()))) > 0:
			return "it stops whole this time, since its old run uses something that the change removes"
		}
	}
	return ""
}

// hasNewReadyTest reports whether a change gives a stopped rollout another chance.
func hasNewReadyTest(live, desired *schema.Spec, name schema.JobName) bool {
	return !reflect.DeepEqual(live.Jobs[name].Ready, desired.Jobs[name].Ready)
}

// withoutEarlierRollouts drops the stops that a rollout would get to without the change too.
func (c comparison) withoutEarlierRollouts(stopped []projected) []projected {
	isStarted, isStoppedAnyway := setOf(c.actions.Start), map[schema.AttemptID]bool{}
	for _, attempt := range c.before.stopped {
		isStoppedAnyway[attempt.id] = true
	}
	return slices.DeleteFunc(stopped, func(attempt projected) bool {
		return attempt.Stop.Message == scheduler.Replaced && isStoppedAnyway[attempt.id] && !isStarted[c.after.jobs[attempt.id.Job].Name]
	})
}

// rolledAway returns the old runs that a rollout ends, and that would go on without the change.
func (c comparison) rolledAway() (ended []Cancellation) {
	isReplaced := func(job *schema.Job) bool { return job != nil && job.Declared && job.Message == scheduler.Replaced }
	isCancelled := setOf(c.actions.Cancel)
	for index := range c.live.Snapshot.Jobs {
		old := &c.live.Snapshot.Jobs[index]
		cancellation := Cancellation{ID: old.ID, Message: scheduler.Replaced}
		if isReplaced(c.after.jobs[old.ID]) && !isReplaced(c.before.jobs[old.ID]) && !isCancelled[cancellation] {
			ended = append(ended, cancellation)
		}
	}
	return ended
}

// resumedRollouts returns, by id, the runs whose rollout has stopped, and goes on with the change.
func (c comparison) resumedRollouts() (ids []schema.JobID) {
	for _, run := range c.live.Runs {
		if job := c.after.Job(run.ID); run.RolloutFailure != "" && job != nil && RunOf(job).RolloutFailure == "" {
			ids = append(ids, run.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// stalledRollouts names the rollouts that the change begins or resumes, and that cannot finish now though every new task becomes ready.
func (c comparison) stalledRollouts() (warnings []api.Warning) {
	ids := c.resumedRollouts()
	for index := range c.actions.Start {
		ids = append(ids, c.live.NextJob+schema.JobID(index))
	}
	for _, id := range ids {
		job := c.after.Job(id)
		if job == nil || job.Rolling == nil || job.Verdict != "" {
			continue
		}
		reason, waits := c.after.Explainer(c.after.now).Reason(job.ID)
		if !waits {
			continue
		}
		warnings = append(warnings, api.Warning{Address: jobAddress(job.Name).String(), Message: fmt.Sprintf(
			"its rollout gets only to %d of %s for now, and stops the old tasks that are left once it can go on: %s",
			job.ServingTasks(c.after.now), counted(job.Spec.Replicas, "task"), cmp.Or(job.Rolling.Failure, reason.Message))})
	}
	return warnings
}
