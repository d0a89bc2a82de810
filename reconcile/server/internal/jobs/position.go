package jobs

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// TaskPosition turns an index that a caller gave into a position. That is beyond Tasks if the task has yet to be placed.
func TaskPosition(job *schema.Job, index int) (int, error) {
	position, isFound := job.Spec.PositionOf(index)
	// A task that fewer replicas have made surplus stays on record.
	count := max(job.Spec.Replicas, len(job.Tasks))
	switch {
	case isFound || len(job.Spec.Indexes) == 0 && index >= 0 && index < count:
		return position, nil
	case len(job.Spec.Indexes) > 0:
		return 0, api.Errorf(api.NotFound, "job %s has no task %d: its indexes are %.200s", job.Label(), index, job.Spec.Indexes)
	default:
		return 0, api.Errorf(api.NotFound, "job %s has no task %d: its last is %d", job.Label(), index, count-1)
	}
}
