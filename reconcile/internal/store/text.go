package store

import (
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// maxMessageBytes bounds each stored message. Those who write one keep it shorter: this is the
// last line of defence, since one message may be copied to 100,000 tasks.
const maxMessageBytes = 8 << 10

func clip(message string) string {
	const ellipsis = "..."
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len(ellipsis)], "") + ellipsis
}

// clipJob returns a whole job whose messages are bounded.
func clipJob(job *schema.Job) schema.Job {
	clipped := *job
	clipped.Message, clipped.Tasks = clip(job.Message), make([]schema.Task, len(job.Tasks))
	for index, task := range job.Tasks {
		clipped.Tasks[index] = clipTask(task)
	}
	return clipped
}

// clipTask returns a task whose messages are bounded. It changes nothing that the task points to.
func clipTask(task schema.Task) schema.Task {
	task.Attempt = clipAttempt(task.Attempt)
	task.Earlier = slices.Clone(task.Earlier)
	for index, earlier := range task.Earlier {
		task.Earlier[index] = clipAttempt(earlier)
	}
	return task
}

func clipAttempt(attempt schema.Attempt) schema.Attempt {
	if attempt.Stop != nil && len(attempt.Stop.Message) > maxMessageBytes {
		attempt.Stop = new(*attempt.Stop)
		attempt.Stop.Message = clip(attempt.Stop.Message)
	}
	if attempt.Exit != nil && len(attempt.Exit.Message) > maxMessageBytes {
		attempt.Exit = new(*attempt.Exit)
		attempt.Exit.Message = clip(attempt.Exit.Message)
	}
	return attempt
}
