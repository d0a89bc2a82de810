package reconcile

import (
	"fmt"
	"slices"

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

// replace gives a declared job a new run, and says in the plan how a service's old tasks go.
func (a *Actions) replace(change *change, newest Run, runs []*schema.Job, desired *schema.Spec) {
	name := schema.JobName(change.address.Name)
	block := desired.Jobs[name]
	delete(a.Update, newest.ID)
	a.Start = append(a.Start, name)
	hasStarted := slices.ContainsFunc(runs, (*schema.Job).HasStarted)
	cannotStay := func(job *schema.Job) bool {
		return !job.Spec.CanRoll() || len(desired.ValidateJob(name, &job.Spec)) > 0
	}
	if hasStarted && block.CanRoll() && !slices.ContainsFunc(runs, cannotStay) {
		if a.Roll == nil {
			a.Roll = map[schema.JobName]bool{}
		}
		a.Roll[name] = true
		if block.Replicas > 1 {
			change.addReason(fmt.Sprintf("it rolls, %s at a time", counted(min(block.RolloutTerms().MaxUnavailable, block.Replicas), "task")))
		}
		return
	}
	a.cancel(newest, runs, scheduler.Replaced)
	switch {
	case !hasStarted || !block.IsService():
	case block.IsGang() && len(block.Roles) == 0 && block.Nodes == 0:
		change.addReason("it is a gang, so it stops whole; with gang = false it would roll")
	case block.IsGang():
		change.addReason("it is a gang, so it stops whole")
	case block.Replicas > 1:
		change.addReason("it stops whole this time")
	}
}

// rolloutDrift returns the services whose rollouts have stopped.
func rolloutDrift(live Live) (found []deviation) {
	for name, run := range live.Runs {
		if job := live.job(run.ID); job != nil && job.Verdict == "" && job.Rolling != nil && job.Rolling.Failure != "" {
			message := fmt.Sprintf("has stopped its rollout (job %s): %s. Its other tasks run on. Mend its block, or roll back", job.ID, job.Rolling.Failure)
			found = append(found, deviation{subject{address: jobAddress(name)}, message})
		}
	}
	return found
}

// passReadyTest takes a new task of a rollout for ready at once, so that a plan sees the rollout to its end.
func (p *projection) passReadyTest(id schema.AttemptID) (isRolling bool) {
	job := p.Job(id.Job)
	if job == nil || job.Rolling == nil {
		return false
	}
	p.AssumeReady(p.now, id)
	return true
}
