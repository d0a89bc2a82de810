package reconcile

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// decideRuns returns the changes to objects, and what they do to runs.
func decideRuns(live Live, request api.PlanRequest) ([]change, Actions) {
	changes := diffSpecs(live.Snapshot.Spec, request.Spec, request.Replace)
	actions := decideJobs(live, request, changes, nil)
	reruns := rerunsOf(live, request.Spec, actions.Start)
	if len(reruns) == 0 {
		return changes, actions
	}
	request.Replace = slices.AppendSeq(slices.Clone(request.Replace), maps.Keys(reruns))
	changes = diffSpecs(live.Snapshot.Spec, request.Spec, request.Replace)
	return changes, decideJobs(live, request, changes, reruns)
}

// decideJobs marks the changes that replace a job, and returns what they all do to runs.
func decideJobs(live Live, request api.PlanRequest, changes []change, reruns map[schema.JobName]schema.JobName) Actions {
	actions := Actions{Changed: len(changes) > 0, Update: updatedRuns(live, request.Spec)}
	asked, runs := setOf(request.Replace), liveRunsOf(live)
	for index := range changes {
		change := &changes[index]
		if change.address.Type != schema.JobBlock {
			continue
		}
		name := schema.JobName(change.address.Name)
		run := live.Runs[name]
		isForced := slices.ContainsFunc(change.arguments, func(a argumentChange) bool { return a.ForcesReplacement })
		isForced = isForced || cannotRollOn(runs[name], request.Spec.Jobs[name])
		switch {
		case change.before == nil:
			actions.Start = append(actions.Start, name)
		case change.after == nil:
			actions.cancel(run, runs[name], "removed from the configuration")
		case isForced || asked[name]:
			change.replaced = true
			if other, isRerun := reruns[name]; isRerun {
				change.addReason("it was cancelled for " + jobAddress(other).String() + ", which runs again")
			} else if !isForced {
				change.addReason("--replace names it")
			}
			actions.replace(change, run, runs[name], request.Spec)
		default:
			actions.changeInPlace(change, run, request.Spec.CanonicalJob(request.Spec.Jobs[name]))
		}
	}
	return actions
}

// updatedRuns gives each live run what its block now says, also where that is no change today:
// a default that has been written out must hold once the default changes.
func updatedRuns(live Live, desired *schema.Spec) map[schema.JobID]schema.JobSpec {
	updates := map[schema.JobID]schema.JobSpec{}
	for index := range live.Snapshot.Jobs {
		job := &live.Snapshot.Jobs[index]
		if _, stays := desired.Jobs[job.Name]; !stays || live.Runs[job.Name].ID != job.ID {
			continue
		}
		block := desired.Jobs[job.Name]
		block.Queue = desired.QueueOf(&block)
		if !reflect.DeepEqual(&block, job.Spec) {
			updates[job.ID] = block
		}
	}
	return updates
}

// changeInPlace notes what a change that keeps the run does to it, and says so in the plan.
func (a *Actions) changeInPlace(change *change, run Run, spec schema.JobSpec) {
	var inherited []string
	isEdited, matters := false, false
	for _, argument := range change.arguments {
		matters = matters || !argument.isDescription
		if argument.isInherited {
			inherited = append(inherited, schema.ArgumentOf(argument.Path))
		} else if !argument.isDescription && argument.Path != "queue" {
			isEdited = true
		}
	}
	if len(inherited) > 0 {
		change.addReason("it inherits the change to " + strings.Join(slices.Compact(inherited), ", "))
	}
	if run.Finished == nil && isEdited {
		a.Edited = append(a.Edited, run.ID)
	}
	if tasks := tasksGained(run, spec); len(tasks) > 0 {
		reopened := *run.Finished
		reopened.Spec = &spec
		a.Reopen = append(a.Reopen, reopened)
		change.addReason(describeGain(run.Verdict, tasks))
	} else if run.Verdict != "" && matters {
		change.addReason(describeEnd(run.Verdict) + ", and runs again only with --replace " + change.address.String())
	}
}

func setOf[Element comparable](elements []Element) map[Element]bool {
	set := make(map[Element]bool, len(elements))
	for _, element := range elements {
		set[element] = true
	}
	return set
}
