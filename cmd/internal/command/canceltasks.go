package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// addIndexes takes a list such as 0-99,120. A repeated flag adds to it.
func addIndexes(target *schema.IndexSet) func(string) error {
	return func(text string) (err error) {
		if len(*target) > 0 {
			text += "," + target.String()
		}
		*target, err = schema.ParseIndexSet(text)
		return err
	}
}

func cancelTasks(ctx context.Context, cluster connect.Cluster, streams *console.Console, reference string, tasks schema.IndexSet) error {
	before, err := cluster.Job(ctx, client.JobRef(reference))
	if err != nil {
		return err
	}
	job, err := cluster.CancelTasks(ctx, before.ID, tasks)
	if err != nil {
		return err
	}
	was, is := taskStates(before), taskStates(job)
	var cancelled, stopping, ended []int
	for index := range tasks.All() {
		switch state, isListed := was[index]; {
		case before.State.Finished() || isListed && state != schema.TaskPending && !state.HoldsRoom():
			ended = append(ended, index)
		case is[index].HoldsRoom():
			stopping = append(stopping, index)
		case is[index] == "" || is[index] == schema.TaskCancelled:
			cancelled = append(cancelled, index)
		default:
			ended = append(ended, index)
		}
	}
	var report strings.Builder
	tell := func(indexes []int, one, several string) {
		if len(indexes) == 1 {
			fmt.Fprintf(&report, "Task %d of job %s %s.\n", indexes[0], render.JobLabel(job), one)
		} else if len(indexes) > 1 {
			fmt.Fprintf(&report, "Tasks %s of job %s %s.\n", schema.NewIndexSet(indexes...), render.JobLabel(job), several)
		}
	}
	tell(cancelled, "was cancelled", "were cancelled")
	tell(stopping, "is stopping", "are stopping")
	tell(ended, "had already ended", "had already ended")
	return streams.Print(report.String())
}

func taskStates(job api.Job) map[int]schema.TaskState {
	states := make(map[int]schema.TaskState, len(job.Tasks))
	for _, task := range job.Tasks {
		states[task.Index] = task.State
	}
	return states
}
