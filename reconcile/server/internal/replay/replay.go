// Package replay says what a job's record means for a simulation. It keeps what the job needed,
// and drops what the scheduler did to it, since that is for the simulation to decide anew.
package replay

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Window is the time that a workload covers. Start is zero if jobs are to be whole.
type Window struct{ Start, End time.Time }

// Job describes the part of a job that lies in the window. It shares nothing that the scheduler changes.
func (w Window) Job(job *schema.Job, former bool) api.WorkloadJob {
	view := outline(job)
	view.Former, view.SubmittedAt = former, job.SubmittedAt
	if job.SubmittedAt.Before(w.Start) {
		if view.SubmittedAt = w.Start; job.HasStarted() {
			view.Spec.MaxWait = nil
		}
	}
	for index := range job.Tasks[:min(len(job.Tasks), job.Spec.Replicas)] {
		task := &job.Tasks[index]
		if task.Missed != 0 || task.Attempt.Number == 0 && job.CancelledTasks.Has(index) { // A simulation may well run it.
			view.Durations = append(view.Durations, new(schema.Duration))
			continue
		}
		if task.Attempt.Number == 0 || !hasEnd(job, task) {
			view.Durations = append(view.Durations, nil)
			continue
		}
		need, exact := w.need(task)
		need += time.Duration(task.TimeLimitRequeues) * time.Duration(task.Attempt.TimeLimit)
		exact = exact && task.TimeLimitRequeues == 0
		if task.Attempt.PlacedAt.Before(w.Start) {
			need -= w.Start.Sub(task.Attempt.PlacedAt)
		}
		view.Durations, view.Estimated = append(view.Durations, new(schema.Duration(max(need, 0)))), view.Estimated || !exact
	}
	if job.Verdict == schema.JobCancelled && (len(view.Durations) < job.Spec.Replicas || slices.Contains(view.Durations, nil)) {
		end := w.End
		if job.Finished() {
			end = job.EndedAt
		}
		view.CancelAfter = new(schema.Duration(max(end.Sub(view.SubmittedAt), 0)))
	}
	skipIfNeverRun(&view, job)
	return view
}

// Bygone describes a declared job that ended before the workload starts: it takes no time.
func Bygone(job *schema.Job) api.WorkloadJob {
	view := outline(job)
	view.Durations = slices.Repeat([]*schema.Duration{new(schema.Duration)}, job.Spec.Replicas)
	return view
}

// outline leaves out what is private, and the descriptions of nested blocks.
func outline(job *schema.Job) api.WorkloadJob {
	spec := job.Spec
	view := api.WorkloadJob{ID: job.ID, Name: job.Name, State: job.State(), Declared: job.Declared, Durations: []*schema.Duration{}, Spec: spec.Without(schema.Private)}
	addOrder(&view, job)
	view.Spec.Command = []string{}
	view.Spec.Ports, view.Spec.Constraints = undescribedBlocks(spec.Ports, spec.Constraints)
	view.Spec = view.Spec.WithRoles(func(_ schema.RoleName, role *schema.Role) {
		role.Ports, role.Constraints = undescribedBlocks(role.Ports, role.Constraints)
	})
	return view
}

func undescribedBlocks(ports map[schema.PortName]schema.PortRequest, rules []schema.Placement) (map[schema.PortName]schema.PortRequest, []schema.Placement) {
	plainPorts, plainRules := map[schema.PortName]schema.PortRequest{}, []schema.Placement(nil)
	for name, port := range ports {
		plainPorts[name] = schema.PortRequest{Number: port.Number, Count: port.Count}
	}
	for _, rule := range rules {
		plainRules = append(plainRules, undescribed(rule))
	}
	return plainPorts, plainRules
}

func undescribed(rule schema.Placement) schema.Placement {
	rule.Description = ""
	rule.Affinity, rule.AntiAffinity, rule.Cardinality = slices.Clone(rule.Affinity), slices.Clone(rule.AntiAffinity), slices.Clone(rule.Cardinality)
	for _, list := range [][]schema.Neighbours{rule.Affinity, rule.AntiAffinity} {
		for index := range list {
			list[index].Description = ""
		}
	}
	for index := range rule.Cardinality {
		rule.Cardinality[index].Description = ""
	}
	return rule
}

// hasEnd reports whether a task's newest attempt says how long the task needs. It does not for
// one that goes on, one that was cancelled while it waited, or a service.
func hasEnd(job *schema.Job, task *schema.Task) bool {
	stop, cancelled := task.Attempt.Stop, job.Verdict == schema.JobCancelled
	switch {
	case task.State == schema.TaskTimedOut:
		return true
	case job.Spec.Restart == schema.RestartAlways:
		return job.Finished() && !cancelled
	case task.State == schema.TaskStopping || task.State == schema.TaskCancelled:
		return stop != nil && stop.Cause == schema.StopCancelled || job.Finished() && !cancelled
	default:
		return task.State == schema.TaskSucceeded || task.State == schema.TaskFailed
	}
}

// aLittle is by how much a task that was cut short is taken to need more than it got.
const aLittle = time.Second

// need returns how long a task must run without a break, and whether it was seen to do so.
func (w Window) need(task *schema.Task) (need time.Duration, exact bool) {
	last := &task.Attempt
	switch {
	case task.State == schema.TaskTimedOut:
		return time.Duration(last.TimeLimit) + aLittle, false
	case wasInterrupted(last) && last.Stop != nil:
		return max(last.Stop.At.Sub(last.PlacedAt)-time.Duration(last.Frozen), 0) + time.Duration(last.Stop.Grace) + aLittle, false
	}
	var failed, failures, longestInterrupted time.Duration
	for index := range task.Earlier {
		if earlier := &task.Earlier[index]; wasInterrupted(earlier) {
			longestInterrupted = max(longestInterrupted, w.ran(earlier))
		} else if earlier.Exit.Kind != schema.ExitMisplaced {
			failed, failures = failed+w.ran(earlier), failures+1
		}
	}
	// A record keeps only the last few attempts, whose mean stands for the others.
	need = max(w.ran(last)+failed/max(failures, 1)*time.Duration(task.Restarts), longestInterrupted)
	if last.TimeLimit > 0 { // It did not time out, so it must not in a replay.
		need = min(need, time.Duration(last.TimeLimit))
	}
	return need, task.Restarts == 0 && need <= w.ran(last) && !wasInterrupted(last)
}

// wasInterrupted reports whether an attempt lost its room through no fault of its own.
func wasInterrupted(attempt *schema.Attempt) bool {
	exit, stop := attempt.Exit, attempt.Stop
	return exit != nil && (exit.Kind == schema.ExitLost || exit.Kind == schema.ExitStopped && (stop == nil || stop.Cause == schema.StopEvicted))
}

// longestStart is the most time from placement to start that is not taken for a node's wrong clock.
const longestStart = time.Minute

// ran returns how long an attempt held its room without being frozen.
func (w Window) ran(attempt *schema.Attempt) time.Duration {
	return max(w.held(attempt)-time.Duration(attempt.Frozen), 0)
}

// held returns how long an attempt held its room. Where the node's clock seems to differ from
// the leader's, it is how long the process lived.
func (w Window) held(attempt *schema.Attempt) time.Duration {
	switch exit, start := attempt.Exit, attempt.StartedAt.Sub(attempt.PlacedAt); {
	case exit == nil:
		return max(w.End.Sub(attempt.PlacedAt), 0)
	case exit.Kind == schema.ExitLost || 0 <= start && start <= longestStart:
		return max(exit.At.Sub(attempt.PlacedAt), 0)
	case attempt.StartedAt.IsZero():
		return 0
	default:
		return max(exit.At.Sub(attempt.StartedAt), 0)
	}
}
