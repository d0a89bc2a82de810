package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// maxJobWarnings is how many jobs get a warning of their own.
const maxJobWarnings = 5

// warnings tries the desired configuration, and its new and changed jobs, on today's nodes.
func warnings(nodes []schema.Node, desired *schema.Spec, changes []change, actions Actions) []api.Warning {
	jobs := jobsToTry(desired, changes, actions)
	found := unboundedQueues(desired)
	if !slices.ContainsFunc(nodes, func(node schema.Node) bool { return !node.Lost }) {
		if len(jobs) > 0 {
			found = append(found, api.Warning{Address: string(schema.ClusterBlock), Message: fmt.Sprintf(
				"there are no nodes, so %s will wait until one joins", counted(len(jobs), "declared job"))})
		}
		return found
	}
	trial := scheduler.New(schema.Snapshot{Spec: unpaused(desired), Nodes: slices.Clone(nodes), Jobs: jobs})
	found = append(found, shrunkGuarantees(trial)...)
	return append(found, jobsThatNeverFit(trial)...)
}

func jobsToTry(desired *schema.Spec, changes []change, actions Actions) []schema.Job {
	starts := setOf(actions.Start)
	var jobs []schema.Job
	for _, change := range changes {
		name := schema.JobName(change.address.Name)
		matters := slices.ContainsFunc(change.arguments, func(a argumentChange) bool { return !a.isDescription })
		if change.address.Type == schema.JobBlock && change.after != nil && (matters || starts[name]) {
			jobs = append(jobs, schema.Job{ID: schema.JobID(len(jobs) + 1), Name: name, Declared: true, Spec: desired.Jobs[name]})
		}
	}
	return jobs
}

// unpaused returns a copy with every queue open, since a pause would hide any other reason to wait.
func unpaused(spec *schema.Spec) *schema.Spec {
	open := *spec
	open.Queues = maps.Clone(spec.Queues)
	for name, queue := range open.Queues {
		queue.State = schema.QueueOpen
		open.Queues[name] = queue
	}
	return &open
}

// unboundedQueues finds the queues that could take the whole cluster and never give any back.
func unboundedQueues(spec *schema.Spec) []api.Warning {
	found := []api.Warning{}
	for _, name := range slices.Sorted(maps.Keys(spec.Queues)) {
		if queue := spec.Queues[name]; !queue.Preemptible && queue.Limit.IsZero() {
			found = append(found, api.Warning{
				Address: schema.Address{Type: schema.QueueBlock, Name: string(name)}.String(),
				Message: "it is not preemptible and has no limit, so it can keep other queues from their guarantees",
			})
		}
	}
	return found
}

func shrunkGuarantees(trial *scheduler.Scheduler) []api.Warning {
	var found []api.Warning
	for _, queue := range trial.Queues() {
		warn := func(share scheduler.Share, capacity string) {
			left := schema.Amount{}
			for _, resource := range share.Shrunk {
				left[resource] = share.Guarantee[resource]
			}
			if len(left) > 0 {
				found = append(found, api.Warning{
					Address: schema.Address{Type: schema.QueueBlock, Name: string(queue.Name)}.String(),
					Message: fmt.Sprintf("%s does not cover every guarantee, so this one shrinks to %s", capacity, left),
				})
			}
		}
		warn(queue.Shared, "the capacity present")
		for _, pool := range slices.Sorted(maps.Keys(queue.Partitions)) {
			warn(queue.Partitions[pool], "the capacity of the partition "+string(pool))
		}
	}
	return found
}

func jobsThatNeverFit(trial *scheduler.Scheduler) []api.Warning {
	var found []api.Warning
	var others []schema.JobName
	jobs := trial.Jobs()
	if len(jobs) == 0 {
		return nil
	}
	explainer := trial.Explainer(jobs[0].SubmittedAt)
	for _, job := range jobs {
		switch reason, _ := explainer.Reason(job.ID); {
		case reason.Code != schema.ReasonNeverFits:
		case len(found) < maxJobWarnings:
			found = append(found, api.Warning{Address: jobAddress(job.Name).String(), Message: "it will wait, since it never fits: " + reason.Message})
		default:
			others = append(others, job.Name)
		}
	}
	if len(others) > 0 {
		found = append(found, api.Warning{Address: string(schema.JobBlock), Message: fmt.Sprintf(
			"%s will wait, and never fit today's nodes: %s", counted(len(others), "more job"), listed(others))})
	}
	return found
}
