package reconcile

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Whether a task will use its GPUs is not in the snapshot. A plan knows only which tasks are flagged as
// idle now, and that a rule's time counts anew whenever the rule changes.

// newIdleRule returns the rule under which a change puts a job, if that is new to it and evicts.
func (c comparison) newIdleRule(job *schema.Job) (rule schema.IdleRule, isNew bool) {
	queue := job.Spec.Queue
	if updated, isUpdated := c.actions.Update[job.ID]; isUpdated {
		queue = updated.Queue
	}
	rule = c.desired.IdleRuleOf(queue)
	return rule, rule.Action == schema.EvictIdle && rule != c.live.Snapshot.Spec.IdleRuleOf(job.Spec.Queue)
}

func evictsIdle(spec *schema.Spec) bool {
	for _, queue := range spec.Queues {
		if queue.IdleGPU != nil && queue.IdleGPU.Action == schema.EvictIdle {
			return true
		}
	}
	return false
}

func runsOnGPUs(task schema.Task) bool {
	return task.State.HoldsRoom() && task.Attempt.Stop == nil && len(task.Attempt.GPUs) > 0
}

func isFlagged(task schema.Task) bool { return task.Attempt.Idle != schema.IdleRule{} }

// withIdleEvictions adds to some evictions those for idle GPUs, where no other stop comes first.
func (c comparison) withIdleEvictions(others []projected) []projected {
	idle := c.idleEvictions()
	if len(idle) == 0 {
		return others
	}
	stoppedAt := map[schema.AttemptID]time.Time{}
	for _, attempt := range c.after.stopped {
		stoppedAt[attempt.id] = attempt.Stop.At
	}
	idle = slices.DeleteFunc(idle, func(attempt projected) bool {
		at, isStopped := stoppedAt[attempt.id]
		return isStopped && !at.After(attempt.Stop.At)
	})
	return append(beyond(others, idle), idle...)
}

// idleEvictions takes the tasks that are flagged now to stay idle, until a new rule evicts them.
func (c comparison) idleEvictions() (evicted []projected) {
	if !evictsIdle(c.desired) {
		return nil
	}
	for index := range c.live.Snapshot.Jobs {
		job := &c.live.Snapshot.Jobs[index]
		isBusy := func(task schema.Task) bool { return runsOnGPUs(task) && !isFlagged(task) }
		if !slices.ContainsFunc(job.Tasks, isFlagged) || job.Spec.IsGang() && slices.ContainsFunc(job.Tasks, isBusy) {
			continue
		}
		rule, isNew := c.newIdleRule(job)
		if !isNew {
			continue
		}
		stop := &schema.Stop{Cause: schema.StopEvicted, At: rule.After.After(c.live.Now), Message: fmt.Sprintf(
			"it is idle now, so idle_gpu evicts and pauses it if its GPUs stay %s", rule.Describe())}
		for _, task := range job.Tasks {
			if isFlagged(task) || job.Spec.IsGang() && task.State.HoldsRoom() {
				task.Attempt.Stop = stop
				evicted = append(evicted, projected{id: schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number}, Attempt: task.Attempt})
			}
		}
	}
	return evicted
}

// admitIdleDoubt says in an impact how soon a new rule may evict jobs that it does not list, and returns a warning that names them.
func (c comparison) admitIdleDoubt(impact *api.Impact) []api.Warning {
	if !evictsIdle(c.desired) {
		return nil
	}
	var labels []string
	var soonest schema.Duration
	for index := range c.live.Snapshot.Jobs {
		job := &c.live.Snapshot.Jobs[index]
		if !slices.ContainsFunc(job.Tasks, runsOnGPUs) {
			continue
		}
		if rule, isNew := c.newIdleRule(job); isNew {
			labels = append(labels, job.Label())
			if soonest == 0 || rule.After < soonest {
				soonest = rule.After
			}
		}
	}
	if len(labels) == 0 {
		return nil
	}
	if impact.LooksAhead == nil || soonest < *impact.LooksAhead {
		impact.LooksAhead = &soonest
	}
	return []api.Warning{{Address: string(schema.ClusterBlock), Message: fmt.Sprintf(
		"the plan cannot know which GPUs will be idle, and from %s after the apply, idle_gpu may evict and pause %s: %s",
		soonest, counted(len(labels), "running job"), listed(labels))}}
}
