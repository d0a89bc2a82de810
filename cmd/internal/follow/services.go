package follow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// services are the declared ones that an apply adds or changes, or whose rollout it lets go on.
type services map[schema.JobName]*service

type service struct {
	timeout schema.Duration
	// unreadySince is when a task of it was first seen to run without being ready.
	unreadySince time.Time
	// oldFailure is why its rollout had stopped before an apply that is to start tasks of it.
	oldFailure string
}

func servicesOf(plan api.Plan, spec *schema.Spec, earlier map[schema.JobID]api.Job) services {
	found := services{}
	for _, change := range plan.ResourceChanges {
		name := schema.JobName(change.Name)
		if block := spec.Jobs[name]; change.Type == schema.JobBlock && block.IsService() {
			found[name] = &service{timeout: block.RolloutTerms().Timeout}
		}
	}
	for _, start := range plan.Impact.Starts {
		if start.ID == nil {
			continue
		}
		if job := earlier[*start.ID]; job.Rollout != nil {
			block := spec.Jobs[job.Name]
			found[job.Name] = &service{timeout: block.RolloutTerms().Timeout, oldFailure: job.Rollout.Failure}
		}
	}
	return found
}

// remainder says which services are not ready yet, or fails for one that will not be. The jobs are ordered by id.
func (s services) remainder(live []api.Job, now time.Time) (string, error) {
	newest := map[schema.JobName]api.Job{}
	for _, job := range live {
		if job.Declared && s[job.Name] != nil {
			newest[job.Name] = job
		}
	}
	roomIsComing := slices.ContainsFunc(live, func(job api.Job) bool { return hasTask(job, schema.TaskStopping) })
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(newest)) {
		job := newest[name]
		left, failure := s[name].judge(job, now, roomIsComing)
		if failure != "" {
			if note := render.ReadyNote(job); note != "" {
				failure += "; " + note
			}
			return "", fmt.Errorf("job %s %s\nSee `clusterctl explain %s`", render.JobLabel(job), console.Safe(failure), job.ID)
		}
		if left != "" {
			parts = append(parts, console.Safe(name)+" "+left)
		}
	}
	return strings.Join(parts, ", and for "), nil
}

// judge returns what a service needs before it is ready (left), or why it has failed (failure).
// Both are empty if `apply --wait` need not wait for it.
// The server times a rollout. Any other run gets the same timeout here, from the start of its first task.
// A failure from before the apply does not count while tasks are stopping, since the rollout may go on in their room.
func (s *service) judge(job api.Job, now time.Time, roomIsComing bool) (left, failure string) {
	isPutOff := slices.Contains([]schema.ReasonCode{
		schema.ReasonBegin, schema.ReasonDependency, schema.ReasonPaused, schema.ReasonQueuePaused, schema.ReasonAllowance,
		schema.ReasonMaintenance, schema.ReasonReserved, schema.ReasonUserDisabled,
	}, job.Reason)
	switch rollout := job.Rollout; {
	case rollout == nil:
	case rollout.Failure != "" && (rollout.Failure != s.oldFailure || !roomIsComing):
		return "", fmt.Sprintf("has stopped its rollout with %d of %d new tasks ready: %s", rollout.Ready, job.Replicas, rollout.Failure)
	case isPutOff:
		return "", ""
	default:
		return fmt.Sprintf("to roll (%d of %d ready)", rollout.Ready, job.Replicas), ""
	}
	hasExited := func(task api.Task) bool { return task.State == schema.TaskPending && task.Eviction == nil }
	if job.Reason == schema.ReasonBackoff && slices.ContainsFunc(job.Tasks, hasExited) {
		return "", "is not ready: " + job.Message
	}
	if !slices.ContainsFunc(job.Tasks, func(task api.Task) bool { return task.Ready != nil && !*task.Ready }) {
		return "", ""
	}
	if s.unreadySince.IsZero() {
		s.unreadySince = now
	}
	if !now.Before(s.timeout.After(s.unreadySince)) {
		return "", "is not ready after " + s.timeout.String()
	}
	return "to be ready", ""
}
