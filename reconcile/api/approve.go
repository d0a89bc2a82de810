package api

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// Approve makes the request carry out a plan that someone has read and accepted. It takes the plan's
// basis, and lets the apply evict and stop the jobs that the plan names, at once or later.
func (r *ApplyRequest) Approve(plan Plan) {
	r.Basis, r.Horizon = plan.Basis, plan.Impact.Horizon
	r.MayEvict, r.MayStop = nil, nil
	for _, eviction := range plan.Impact.Evictions {
		if eviction.ID != nil {
			r.MayEvict = append(r.MayEvict, *eviction.ID)
		}
	}
	// A plan from before NeedsApproval shows only in its changes that a job's block has gone.
	isGone := map[string]bool{}
	for _, resource := range plan.ResourceChanges {
		if resource.Type == schema.JobBlock && slices.Equal(resource.Change.Actions, []Action{Delete}) {
			isGone[resource.Name] = true
		}
	}
	for _, stop := range plan.Impact.Stops {
		if stop.ID != nil && (stop.NeedsApproval || isGone[stop.Job]) {
			r.MayStop = append(r.MayStop, *stop.ID)
		}
	}
}
