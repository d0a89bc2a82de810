package render

import (
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

func yesOrNo(answer *bool) string {
	switch {
	case answer == nil:
		return ""
	case *answer:
		return "yes"
	default:
		return "no"
	}
}

// readiness is empty but for a service's running task.
func readiness(task api.Task) string {
	switch {
	case task.Ready == nil:
		return ""
	case *task.Ready:
		return "ready"
	default:
		return joinSet(": ", "not ready", task.NotReady)
	}
}

// ReadyNote tells of the first task whose ready test fails, or returns "".
func ReadyNote(job api.Job) string {
	for _, task := range job.Tasks {
		if task.NotReady != "" {
			return fmt.Sprintf("task %d fails its ready test: %s", task.Index, task.NotReady)
		}
	}
	return ""
}
