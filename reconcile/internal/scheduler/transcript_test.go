package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// longestList is the most lines that one command prints in full.
const longestList = 12

func (s *scenario) print(lines []string) {
	if len(lines) > longestList {
		lines = slices.Concat(lines[:2], []string{fmt.Sprintf("... %d more ...", len(lines)-3)}, lines[len(lines)-1:])
	}
	for _, line := range lines {
		s.transcript.WriteString(line + "\n")
	}
}

// settle runs the scheduler and prints what it decided.
func (s *scenario) settle(prefix string) {
	changes, events := s.schedule()
	var lines []string
	for _, change := range changes {
		if job := change.Job; job.Finished() {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s%s %s: %s", prefix, job.Name, job.Verdict, job.Message), ": "))
			hasFailed := func(task schema.Task) bool { return task.State == schema.TaskFailed }
			if (job.Verdict == schema.JobSucceeded || job.Verdict == schema.JobCancelled) && slices.ContainsFunc(job.Tasks, hasFailed) {
				lines[len(lines)-1] += " (a task has failed)"
			}
		}
	}
	for _, event := range events {
		job := s.stored[event.Attempt.Job]
		name := string(job.Name)
		if len(job.Tasks) > 1 || job.Spec.Replicas > 1 {
			name += fmt.Sprintf(".%d", event.Attempt.Task)
		}
		switch event.Kind {
		case scheduler.Placed:
			lines = append(lines, fmt.Sprintf("%sstart %s on %s", prefix, name, describe(event.Allocation)))
		case scheduler.Reinstated:
			lines = append(lines, fmt.Sprintf("%sreinstate %s on %s", prefix, name, describe(event.Allocation)))
		case scheduler.StopAsked:
			if stop := job.Tasks[event.Attempt.Task].Attempt.Stop; stop != nil {
				lines = append(lines, fmt.Sprintf("%sstop %s: %s", prefix, name, stop.Message))
			}
		}
	}
	s.print(lines)
}

func describe(allocation schema.Allocation) string {
	text := string(allocation.Node)
	for position, gpu := range allocation.GPUs {
		if position == 0 {
			text += " gpu"
		}
		text += fmt.Sprint(" ", gpu.Index)
	}
	for _, kind := range slices.Sorted(maps.Keys(allocation.Devices)) {
		text += fmt.Sprint(" ", kind, " ", allocation.Devices[kind])
	}
	for _, name := range slices.Sorted(maps.Keys(allocation.Ports)) {
		text += fmt.Sprintf(" %s=%d", name, allocation.Ports[name])
	}
	if allocation.MasterPort != 0 {
		text += fmt.Sprintf(" master=%d", allocation.MasterPort)
	}
	return text
}

// printWaiting prints each waiting job's reason, and a run of equal reasons once.
func (s *scenario) printWaiting() {
	explainer := s.Explainer(s.now)
	var lines []string
	var first *schema.Job
	var last schema.Reason
	for _, job := range s.Jobs() {
		reason, waits := explainer.Reason(job.ID)
		switch {
		case !waits:
		case reason == last:
			lines[len(lines)-1] = fmt.Sprintf("%s to %s (%s) %s", first.Name, job.Name, reason.Code, reason.Message)
		default:
			first, last = job, reason
			lines = append(lines, fmt.Sprintf("%s (%s) %s", job.Name, reason.Code, reason.Message))
		}
	}
	s.print(lines)
}

func (s *scenario) printExplanation(name string) {
	id := s.Jobs()[slices.IndexFunc(s.Jobs(), func(job *schema.Job) bool { return string(job.Name) == name })].ID
	explanation, _ := s.Explainer(s.now).Explain(id)
	lines := []string{fmt.Sprintf("place %d of %d; %d of %d nodes have room", explanation.Place, explanation.Waiting, explanation.NodesWithRoom, explanation.Nodes)}
	for _, limit := range explanation.Limits {
		format := limit.Resource.Format
		lines = append(lines, fmt.Sprintf("queue %s (for the user: %t) uses %s of %s %s", limit.Queue, limit.Kind == scheduler.UserLimit, format(limit.Used), format(limit.Limit), limit.Resource))
	}
	for _, out := range explanation.RuledOut {
		lines = append(lines, fmt.Sprintf("%d like %s: %s", out.Nodes, out.Example, out.Cause))
	}
	if at, known := scheduler.New(s.Snapshot()).Forecast(func() bool { return false }, s.now, id); known {
		lines = append(lines, fmt.Sprintf("starts in %s", schema.Duration(at.Sub(s.now))))
	}
	s.print(lines)
}

func (s *scenario) printQueues() {
	var lines []string
	for _, queue := range s.Queues() {
		line := fmt.Sprintf("%s runs %d", queue.Name, queue.RunningJobs)
		for _, pool := range append([]schema.PoolName{""}, slices.Sorted(maps.Keys(queue.Partitions))...) {
			share := queue.Shared
			if pool != "" {
				share, line = queue.Partitions[pool], line+"; in "+string(pool)
			}
			for index, amount := range []schema.Amount{share.Used, share.Guarantee, share.Limit} {
				if gpu, named := amount[schema.GPU]; named {
					line += fmt.Sprintf(", %s %s", []string{"gpu used", "guarantee", "limit"}[index], schema.GPU.Format(gpu))
				}
			}
		}
		lines = append(lines, line)
	}
	s.print(lines)
}
