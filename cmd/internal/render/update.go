package render

import (
	"fmt"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// UpdatePreview returns what an update of a job would lead to.
func UpdatePreview(job api.Job, preview api.UpdatePreview) string {
	outcome := fmt.Sprintf("Job %s would be %s", JobLabel(job), standing(api.Job{State: preview.State, Reason: preview.Reason, Message: preview.Message}))
	effects := joinSet("\n", starts(preview.Starts), victims(preview.Victims))
	if effects == "" {
		effects = "No task would start or be evicted.\n"
	}
	return console.Safe(outcome) + "\n\n" + effects
}

// Updated says how a job stands after an update.
func Updated(job api.Job) string {
	text := console.Safe(fmt.Sprintf("Job %s was updated, and is %s", JobLabel(job), standing(job))) + "\n"
	if due := dueEviction(job); due != "" {
		text += "It will be evicted " + console.Safe(due) + "\n"
	}
	return text
}

// standing ends a sentence with a job's state, and with why tasks of it wait.
func standing(job api.Job) string {
	if job.Reason == "" {
		return joinSet(": ", string(job.State), job.Message) + "."
	}
	return fmt.Sprintf("%s (%s): %s", job.State, job.Reason, job.Message)
}

func starts(list []api.Start) string {
	rows := table{{"STARTS", "QUEUE", "USER", "TASKS", "WHERE", "WHEN"}}
	for _, start := range list[:min(len(list), maxListed)] {
		rows.add(JobLabel(api.Job{ID: start.ID, Name: start.Name}), string(start.Queue), string(start.User),
			fmt.Sprint(len(start.Tasks)), places(start.Tasks), whenItStarts(start.Tasks[0]))
	}
	return rows.unlessEmpty() + leftOut(len(list), "more job")
}
