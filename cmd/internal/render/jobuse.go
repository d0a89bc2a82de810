package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// JobIDs writes ascending ids as in "3-7,9", and cuts a long list short.
func JobIDs(ids []schema.JobID) string {
	const maxSpans = 20
	numbers := make([]int, len(ids))
	for index, id := range ids {
		numbers[index] = int(id)
	}
	parts := strings.SplitN(spans(numbers), ",", maxSpans+1)
	if len(parts) > maxSpans {
		parts[maxSpans] = "…"
	}
	return strings.Join(parts, ",")
}

// timeLimit is as in "4h, with 1h12m left".
func timeLimit(job api.Job, now time.Time) string {
	if job.TimeLimit == 0 {
		return "none"
	}
	limited := tasksWhere(job.Tasks, func(task api.Task) bool { return !task.Deadline.IsZero() })
	if len(limited) == 0 {
		return job.TimeLimit.String()
	}
	first := slices.MinFunc(limited, func(a, b api.Task) int { return a.Deadline.Compare(b.Deadline) })
	text := fmt.Sprintf("%s, with %s left", job.TimeLimit, age(first.Deadline.Sub(now)))
	if slices.ContainsFunc(limited, func(task api.Task) bool { return task.Deadline.After(first.Deadline) }) {
		text += fmt.Sprintf(" for task %d, which is the first to reach it", first.Index)
	}
	return text
}

// addUse sets what an ended job used against what it asked for.
func addUse(fields *table, job api.Job) {
	ran := tasksWhere(job.Tasks, func(task api.Task) bool { return !task.StartedAt.IsZero() && !task.Simulated })
	if !job.State.Finished() || len(ran) == 0 {
		return
	}
	add := func(label string, among []api.Task, isKnown func(schema.Consumption) bool, describe func([]api.Task) string) {
		switch known := tasksWhere(among, func(task api.Task) bool { return isKnown(task.Used) }); {
		case len(among) == 0:
		case len(known) == 0:
			fields.field(label, "unknown")
		case len(known) == len(among):
			fields.field(label, describe(known))
		default:
			fields.field(label, fmt.Sprintf("%s; known for %d of %d tasks", describe(known), len(known), len(among)))
		}
	}
	withGPUs := tasksWhere(ran, func(task api.Task) bool {
		return len(task.GPUs) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(task.Devices)), schema.Resource.IsMIG)
	})
	add("Peak memory", ran, func(used schema.Consumption) bool { return used.PeakMemory != nil }, peakMemory)
	add("CPU time", ran, func(used schema.Consumption) bool { return used.CPUSeconds != nil }, cpuTime)
	add("Mean GPU use", withGPUs, func(used schema.Consumption) bool { return used.GPUUtilization != nil }, meanGPUUse)
	add("Peak GPU memory", withGPUs, func(used schema.Consumption) bool { return used.PeakGPUMemory != nil }, peakGPUMemory)
	if slices.ContainsFunc(ran, func(task api.Task) bool { return task.Attempt > 1 }) {
		fields.field("Measured", "in each task's last attempt")
	}
}

// peakMemory is that of the task which came closest to its request.
func peakMemory(tasks []api.Task) string {
	share := func(task api.Task) float64 {
		return float64(*task.Used.PeakMemory) / float64(max(task.Charge[schema.Memory], 1))
	}
	fullest := slices.MaxFunc(tasks, func(a, b api.Task) int { return cmp.Compare(share(a), share(b)) })
	return memoryOutOf(*fullest.Used.PeakMemory, fullest.Charge[schema.Memory]) + whichTask(fullest, tasks)
}

func cpuTime(tasks []api.Task) string {
	var used, asked float64
	for _, task := range tasks {
		used += *task.Used.CPUSeconds
		asked += secondsRun(task) * float64(task.Charge[schema.CPU]) / float64(schema.Whole)
	}
	var text string
	switch {
	case used < 60:
		text = fmt.Sprintf("%.3fs", used)
	case used < 3600:
		text = age(time.Duration(used) * time.Second)
	default:
		text = fmt.Sprintf("%.1fh", used/3600)
	}
	if asked > 0 {
		text += fmt.Sprintf(", %.0f%% of %s", 100*used/asked, chargeOf(tasks, schema.CPU))
	}
	return text
}

func meanGPUUse(tasks []api.Task) string {
	var busy, held float64
	for _, task := range tasks {
		seconds := secondsRun(task) * float64(max(len(task.GPUs), 1))
		busy += *task.Used.GPUUtilization * seconds
		held += seconds
	}
	return fmt.Sprintf("%.0f%%", 100*busy/held) + cmp.Or(sharedGPUNote(tasks...), " of "+chargeOf(tasks, schema.GPU))
}

func peakGPUMemory(tasks []api.Task) string {
	largest := slices.MaxFunc(tasks, func(a, b api.Task) int { return cmp.Compare(*a.Used.PeakGPUMemory, *b.Used.PeakGPUMemory) })
	return memoryOutOf(*largest.Used.PeakGPUMemory, largest.GPUMemory) + whichTask(largest, tasks) + sharedGPUNote(largest)
}

// sharedGPUNote is empty unless one of the tasks had a fraction.
func sharedGPUNote(tasks ...api.Task) string {
	for _, task := range tasks {
		if share := task.Charge[schema.GPU]; share > 0 && share < schema.Whole {
			return fmt.Sprintf(", for all who shared the GPU (the task had %s of it)", schema.GPU.Format(share))
		}
	}
	return ""
}

// chargeOf is as in "4 cpu", if each of the tasks had that.
func chargeOf(tasks []api.Task, resource schema.Resource) string {
	each := tasks[0].Charge[resource]
	if slices.ContainsFunc(tasks, func(task api.Task) bool { return task.Charge[resource] != each }) {
		return "its tasks' " + string(resource)
	}
	return resource.Format(each) + " " + string(resource)
}

// memoryOutOf is as in "3GiB, 75% of 4GiB". A whole of 0 is unknown.
func memoryOutOf(part, whole schema.Quantity) string {
	if whole == 0 {
		return quantity(schema.Memory, part)
	}
	return fmt.Sprintf("%s, %.0f%% of %s", quantity(schema.Memory, part), 100*float64(part)/float64(whole), quantity(schema.Memory, whole))
}

func whichTask(task api.Task, among []api.Task) string {
	if len(among) == 1 {
		return ""
	}
	return fmt.Sprintf(", in task %d", task.Index)
}

// secondsRun leaves out the time that a task was frozen. It is never 0.
func secondsRun(task api.Task) float64 {
	return max(task.EndedAt.Sub(task.StartedAt)-time.Duration(task.Frozen), time.Millisecond).Seconds()
}
