package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// deviation is one entry of drift. Its message goes on from its address, as in "node.gpu-07 is lost".
type deviation struct {
	subject subject
	message string
}

// subject is what a deviation is about. It is the same under two configurations that word it differently.
type subject struct {
	address schema.Address
	// aspect tells one object's deviations apart, as in "lost" or "resource gpu".
	aspect string
}

// drift returns the ways in which the cluster will still differ from the desired configuration once
// that is applied, and those in which it differs from the live one and the apply mends.
func drift(live Live, trial *trial, declared declaredNodes, changes []change, actions Actions) (left, mended []api.Drift) {
	jobsLeft, jobsMended := jobDrift(live, trial.desired, actions)
	nodesLeft := nodeDrift(trial, declared)
	var nodesMended []deviation
	if slices.ContainsFunc(changes, bearsOnNodes) {
		nodesMended = without(nodeDrift(newTrial(live, live.Snapshot.Spec), declaredIn(live.Snapshot.Spec)), nodesLeft)
	}
	windowsLeft, windowsMended := reservationDrift(live, trial, actions)
	return byAddress(slices.Concat(jobsLeft, nodesLeft, windowsLeft)), byAddress(slices.Concat(jobsMended, nodesMended, windowsMended))
}

func bearsOnNodes(c change) bool {
	return slices.Contains([]schema.BlockType{schema.NodeBlock, schema.NodePoolBlock, schema.GPUPolicyBlock, schema.DeviceTypeBlock, schema.GPUTypeBlock}, c.address.Type)
}

// without returns the deviations whose subject none of the others has.
func without(all, others []deviation) []deviation {
	shared := map[subject]bool{}
	for _, other := range others {
		shared[other.subject] = true
	}
	return slices.DeleteFunc(all, func(d deviation) bool { return shared[d.subject] })
}

func byAddress(found []deviation) []api.Drift {
	entries := make([]api.Drift, len(found))
	for index, each := range found {
		entries[index] = api.Drift{Address: each.subject.address.String(), Message: each.message}
	}
	slices.SortStableFunc(entries, func(a, b api.Drift) int { return cmp.Compare(a.Address, b.Address) })
	return entries
}

// badEnds words each verdict that makes a declared job drift.
var badEnds = map[schema.JobState]string{
	schema.JobCancelled: "was cancelled", schema.JobFailed: "has failed", schema.JobTimedOut: "has timed out", schema.JobExpired: "has expired",
}

// HasDrifted reports whether a declared job's newest run has ended, or is ending, in anything but success,
// has stopped its rollout, or was paused by the scheduler. One that waited for a failure that never came has not.
func (r Run) HasDrifted() bool {
	other, isCancelled := r.cancelledFor()
	return r.RolloutFailure != "" || r.PausedFor != "" || badEnds[r.Verdict] != "" && (!isCancelled || !other.IsBrokenBySuccess())
}

// jobDrift finds the declared jobs that have drifted. An apply mends one by a new run, or by removing it.
func jobDrift(live Live, desired *schema.Spec, actions Actions) (left, mended []deviation) {
	starts := setOf(actions.Start)
	for name, run := range live.Runs {
		if !run.HasDrifted() {
			continue
		}
		found := deviation{subject{address: jobAddress(name)}, DescribeDrift(run)}
		isRetested := run.RolloutFailure != "" && hasNewReadyTest(live.Snapshot.Spec, desired, name)
		isUnpaused := run.PausedFor != "" && live.Snapshot.Spec.Jobs[name].Paused && !desired.Jobs[name].Paused
		if _, stays := desired.Jobs[name]; stays && !starts[name] && !isRetested && !isUnpaused {
			found.message += remedyFor(name, run, desired)
			left = append(left, found)
		} else {
			mended = append(mended, found)
		}
	}
	return left, mended
}

// mendRollouts moves to the mended drift the stopped rollouts that only the plan's impact shows to go on.
func mendRollouts(plan *api.Plan, live Live, resumed []schema.JobID) {
	for _, id := range resumed {
		name := live.job(id).Name
		address := jobAddress(name).String()
		if at := slices.IndexFunc(plan.Drift, func(d api.Drift) bool { return d.Address == address }); at >= 0 {
			plan.Drift = slices.Delete(plan.Drift, at, at+1)
			plan.MendedDrift = append(plan.MendedDrift, api.Drift{Address: address, Message: DescribeDrift(live.Runs[name])})
		}
	}
	slices.SortStableFunc(plan.MendedDrift, func(a, b api.Drift) int { return cmp.Compare(a.Address, b.Address) })
}

// DescribeDrift says how a run has drifted, in words that follow its name.
func DescribeDrift(run Run) string {
	if run.RolloutFailure != "" {
		return fmt.Sprintf("has stopped its rollout (job %s): %s", run.ID, run.RolloutFailure)
	}
	if run.PausedFor != "" {
		return fmt.Sprintf("is paused (job %s): %s", run.ID, run.PausedFor)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s (job %s): %s", badEnds[run.Verdict], run.ID, run.Message), ": ")
}

// remedyFor says how a declared job that has drifted runs again.
func remedyFor(name schema.JobName, run Run, desired *schema.Spec) string {
	if run.RolloutFailure != "" {
		return ". The old tasks that are left run on. Mend its block, or roll back"
	}
	if other, isCancelled := run.cancelledFor(); isCancelled && awaits(desired, name, other.Name) {
		return fmt.Sprintf(". It runs again when %s does", jobAddress(other.Name))
	}
	return fmt.Sprintf(". Run it again with --replace %s, or remove its block", jobAddress(name))
}
