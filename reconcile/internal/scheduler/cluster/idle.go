package cluster

import (
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// gpuTasks counts a job's attempts that have GPUs, and those of them that are idle.
type gpuTasks struct{ all, idle int }

func (g *gpuTasks) count(record *schema.Attempt, times int) {
	if len(record.GPUs) > 0 {
		g.all += times
	}
	if record.Idle != (schema.IdleRule{}) {
		g.idle += times
	}
}

// IsIdle reports whether a job is flagged for idle GPUs: an array if any task is idle, and a gang
// if every task with GPUs is, since one may be waiting for another.
func (j *Job) IsIdle() bool {
	return j.gpuTasks.idle > 0 && (j.gpuTasks.idle == j.gpuTasks.all || !j.Spec.IsGang())
}

// SetIdle records the rule that an attempt with GPUs meets, or zero.
func (c *Cluster) SetIdle(a *Attempt, rule schema.IdleRule) {
	j, record := a.Job, a.Record()
	if record.Idle == rule {
		return
	}
	j.gpuTasks.count(record, -1)
	record.Idle = rule
	j.gpuTasks.count(record, 1)
	c.journal.taskChanged(j.Job, a.Index)
	c.describeIdleness(j)
}

// describeIdleness keeps the message of a job that has no verdict.
func (c *Cluster) describeIdleness(j *Job) {
	message := ""
	if j.IsIdle() {
		message = "idle: its GPUs have been " + c.Spec.IdleRuleOf(j.Spec.Queue).Describe()
	}
	if j.IsIdle() && j.IsArray() {
		message = fmt.Sprintf("idle: the GPUs of %s have been %s", words.Count(j.gpuTasks.idle, "task"), c.Spec.IdleRuleOf(j.Spec.Queue).Describe())
	}
	if j.Verdict == "" && j.Message != message {
		j.Message = message
		c.journal.jobChanged(j.Job)
	}
}

// dropOutdatedIdleness forgets that an attempt has met another rule than its queue has now.
func (c *Cluster) dropOutdatedIdleness(a *Attempt) {
	if met := a.Record().Idle; met != (schema.IdleRule{}) && met != c.Spec.IdleRuleOf(a.Job.Spec.Queue) {
		c.SetIdle(a, schema.IdleRule{})
	}
}
