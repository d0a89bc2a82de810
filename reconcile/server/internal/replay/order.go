package replay

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// addOrder has a job name those that it waits for by their ids. No task fails in a simulation, so a job
// that was released by a failure waits for any end there.
func addOrder(view *api.WorkloadJob, job *schema.Job) {
	for _, requirement := range schema.Requirements() {
		*view.Spec.References(requirement) = nil
	}
	for _, dependency := range job.Dependencies {
		requirement := dependency.Requires
		if requirement == schema.AfterFailure && dependency.IsMet() {
			requirement = schema.AfterAny
		}
		references := view.Spec.References(requirement)
		*references = append(*references, schema.JobRef(dependency.Job.String()))
	}
}

// skipIfNeverRun has a job that was cancelled for a dependency take no time, since a simulation may well release it.
func skipIfNeverRun(view *api.WorkloadJob, job *schema.Job) {
	if _, isBroken := job.BrokenDependency(); isBroken && !job.HasStarted() && job.Finished() {
		view.Durations = slices.Repeat([]*schema.Duration{new(schema.Duration)}, job.Spec.Replicas)
		view.CancelAfter = nil
	}
}
