package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// SetIdle takes a node's word on which of its attempts meet an idle rule, and evicts those whose rule says so.
// Only the rule that a job's queue has now counts.
func SetIdle(c *cluster.Cluster, now time.Time, n *cluster.Node, met map[schema.AttemptID]schema.IdleRule) {
	var due []*cluster.Attempt
	for _, a := range n.Attempts {
		rule := met[a.ID()]
		if rule != (schema.IdleRule{}) && (a.IsStopping || len(a.Record().GPUs) == 0 || rule != c.Spec.IdleRuleOf(a.Job.Spec.Queue)) {
			rule = schema.IdleRule{}
		}
		c.SetIdle(a, rule)
		if rule.Action == schema.EvictIdle {
			due = append(due, a)
		}
	}
	for _, a := range due {
		if !a.IsStopping && a.Job.IsIdle() {
			evictIdle(c, now, a)
		}
	}
}

// evictIdle leaves a gang alone while one of its nodes is silent, since that node's word may no longer hold.
func evictIdle(c *cluster.Cluster, now time.Time, a *cluster.Attempt) {
	j, together := a.Job, a.Together()
	if slices.ContainsFunc(together, func(other *cluster.Attempt) bool { return other.Node.Node.Silent }) {
		return
	}
	why := fmt.Sprintf("its GPUs were %s, which idle_gpu rules out in queue %s", a.Record().Idle.Describe(), j.Spec.Queue)
	c.NoteInput()
	Evict(c, now, together, why)
	if j.IsArray() {
		why = fmt.Sprintf("task %d: %s", j.Spec.IndexAt(a.Index), why)
	}
	c.Pause(j, why)
}
