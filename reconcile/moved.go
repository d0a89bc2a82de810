package reconcile

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// moveJobs takes the submitted jobs of a queue that is no longer a leaf where a moved block
// says. A block whose queue is still a leaf does nothing, so it can stay in the configuration.
func moveJobs(jobs []schema.Job, desired *schema.Spec, actions *Actions) {
	leaves := setOf(desired.Leaves())
	for _, block := range desired.Moved {
		move := api.Move{From: block.From, To: block.To}
		for index := range jobs {
			if job := &jobs[index]; !job.Declared && job.Spec.Queue == block.From && !leaves[block.From] {
				moved := *job.Spec
				moved.Queue = block.To
				actions.Update[job.ID], move.Jobs = moved, append(move.Jobs, job.ID)
			}
		}
		if move.Jobs != nil {
			actions.Moves = append(actions.Moves, move)
		}
	}
}
