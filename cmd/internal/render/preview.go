package render

import (
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Previews returns what would become of each job of a dry run.
func Previews(previews []api.Preview) string {
	texts := make([]string, len(previews))
	for index, preview := range previews {
		var fields table
		asksFor(&fields, preview.Replicas, preview.Resources, preview.GPUNeeds, preview.Roles, preview.Queue)
		waitTables := describeWait(&fields, preview.Wait)
		if len(preview.Tasks) == preview.Replicas {
			waitTables = "" // Every task has its room.
		}
		texts[index] = joinSet("\n", console.Safe(prospect(preview))+"\n", fields.String(),
			placements(preview.Tasks, "STARTS", whenItStarts), victims(preview.Victims), waitTables)
	}
	return strings.Join(texts, "\n")
}

// prospect says in a line what would become of a job.
func prospect(preview api.Preview) string {
	subject := "The job"
	if preview.Name != "" {
		subject = "Job " + string(preview.Name)
	}
	var steps []string
	if len(preview.Victims) > 0 {
		steps = append(steps, "evict "+Count(len(preview.Victims), "job"))
	}
	switch placed := len(preview.Tasks); {
	case preview.State == schema.JobExpired:
		return subject + " would expire: " + preview.Message
	case preview.State == schema.JobCancelled:
		return subject + " would be cancelled: " + preview.Message
	case placed == 0:
		return fmt.Sprintf("%s would wait (%s): %s", subject, preview.Reason, preview.Message)
	case placed < preview.Replicas:
		steps = append(steps, fmt.Sprintf("start %d of its %d tasks. The rest would wait (%s): %s", placed, preview.Replicas, preview.Reason, preview.Message))
	case preview.Reason == "":
		steps = append(steps, "start now.")
	case len(preview.Victims) > 0:
		steps = append(steps, "then start.")
	default:
		steps = append(steps, "start once tasks that are stopping have gone.")
	}
	return subject + " would " + strings.Join(steps, " and ")
}

func whenItStarts(task api.Task) string {
	if task.State == schema.TaskPending {
		return "once others have stopped"
	}
	return "now"
}

func victims(list []api.Victim) string {
	if len(list) == 0 {
		return ""
	}
	rows := table{{"EVICTS", "QUEUE", "USER", "TASKS", "WHERE", "WHY"}}
	for _, victim := range list[:min(len(list), maxListed)] {
		rows.add(JobLabel(api.Job{ID: victim.ID, Name: victim.Name}), string(victim.Queue), string(victim.User),
			fmt.Sprint(len(victim.Tasks)), places(victim.Tasks), victim.Message)
	}
	return rows.String() + leftOut(len(list), "more job")
}
