package render

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestUseIsSetAgainstTheRequest(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ran := func(index, hours int, used schema.Consumption) api.Task {
		return api.Task{Index: index, Attempt: 1, StartedAt: start, EndedAt: start.Add(time.Duration(hours) * time.Hour), Used: used, GPUMemory: 80 << 30}
	}
	measured := func(cpuHours float64, gibibytes schema.Quantity, utilization float64) schema.Consumption {
		return schema.Consumption{CPUSeconds: new(cpuHours * 3600), PeakMemory: new(gibibytes << 30), GPUUtilization: &utilization, PeakGPUMemory: new(gibibytes << 32)}
	}
	head := ran(0, 1, measured(1, 1, 0))
	head.Charge = schema.Amount{schema.CPU: schema.Whole, schema.Memory: 1 << 30}
	for _, c := range []struct {
		gpus  schema.Quantity
		tasks []api.Task
		want  string
	}{
		{0, []api.Task{{Attempt: 1}}, ""},
		{0, []api.Task{ran(0, 1, schema.Consumption{})}, "Peak memory: unknown CPU time: unknown"},
		{2000, []api.Task{ran(0, 1, schema.Consumption{CPUSeconds: new(0.0)})},
			"Peak memory: unknown CPU time: 0.000s, 0% of 4 cpu Mean GPU use: unknown Peak GPU memory: unknown"},
		{2000, []api.Task{ran(0, 1, measured(2, 1, 0)), ran(1, 3, measured(6, 2, 1)), ran(2, 9, schema.Consumption{})},
			"Peak memory: 2GiB, 25% of 8GiB, in task 1; known for 2 of 3 tasks CPU time: 8.0h, 50% of 4 cpu; known for 2 of 3 tasks " +
				"Mean GPU use: 75% of 2 gpu; known for 2 of 3 tasks Peak GPU memory: 8GiB, 10% of 80GiB, in task 1; known for 2 of 3 tasks"},
		{0, []api.Task{head, ran(1, 1, measured(1, 2, 0))}, "Peak memory: 1GiB, 100% of 1GiB, in task 0 CPU time: 2.0h, 40% of its tasks' cpu"},
		{250, []api.Task{ran(0, 1, measured(1, 2, 0.9))},
			"Peak memory: 2GiB, 25% of 8GiB CPU time: 1.0h, 25% of 4 cpu Mean GPU use: 90%, for all who shared the GPU (the task had 0.25 of it) " +
				"Peak GPU memory: 8GiB, 10% of 80GiB, for all who shared the GPU (the task had 0.25 of it)"},
	} {
		job := api.Job{State: schema.JobFailed, Tasks: c.tasks}
		for index := range job.Tasks {
			task := &job.Tasks[index]
			task.GPUs = make([]int, (c.gpus+schema.Whole-1)/schema.Whole)
			if task.Charge == nil {
				task.Charge = schema.Amount{schema.CPU: 4 * schema.Whole, schema.Memory: 8 << 30, schema.GPU: c.gpus}
			}
		}
		var fields table
		addUse(&fields, job)
		if got := strings.Join(strings.Fields(fields.String()), " "); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestTheTimeLeftIsThatOfTheFirstTaskToRunOut(t *testing.T) {
	now := time.Now()
	job := api.Job{TimeLimit: schema.Duration(4 * time.Hour), Tasks: []api.Task{
		{Index: 0}, {Index: 1, Deadline: now.Add(2 * time.Hour)}, {Index: 2, Deadline: now.Add(90 * time.Minute)},
	}}
	if got, want := timeLimit(job, now), "4h, with 1h30m left for task 2, which is the first to reach it"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
