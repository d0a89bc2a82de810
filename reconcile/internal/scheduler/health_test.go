package scheduler_test

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// reportHealth has a random task's prolog or epilog fail, or some tasks be idle.
func (w *world) reportHealth(d dice.Dice) {
	running := w.holding(func(*schema.Job, *schema.Task) bool { return true })
	if len(running) == 0 {
		return
	}
	id := dice.Pick(d, running...)
	switch roll := d.IntN(10); {
	case roll < 4:
		w.reportIdle(slices.DeleteFunc(running, func(schema.AttemptID) bool { return d.Chance(40) }))
	case roll < 8:
		w.Ended(w.now, id, schema.Exit{Kind: schema.ExitMisplaced, PrologFailed: true, At: w.now})
	default:
		w.Ended(w.now, id, schema.Exit{Kind: schema.ExitOwn, Code: d.IntN(2), EpilogFailed: true, At: w.now})
	}
}

// reportIdle has each node that is not silent report which of its attempts meet their queue's rule.
func (w *world) reportIdle(ids []schema.AttemptID) {
	met := map[schema.AttemptID]schema.IdleRule{}
	for _, id := range ids {
		met[id] = w.Spec().IdleRuleOf(w.Job(id.Job).Spec.Queue)
	}
	for _, node := range w.Snapshot().Nodes {
		if !node.Silent {
			w.SetIdle(w.now, node.Name, met)
		}
	}
}

// watchingIdleness gives some queues an idle_gpu block. It rolls no dice, which would change what a seed tells.
func watchingIdleness(spec *schema.Spec) *schema.Spec {
	for name, action := range map[schema.QueueName]schema.IdleAction{"a": schema.EvictIdle, "b": schema.FlagIdle, "c": schema.FlagIdle} {
		if queue, exists := spec.Queues[name]; exists {
			queue.IdleGPU = new(schema.NewIdleGPU())
			queue.IdleGPU.Action = action
			spec.Queues[name] = queue
		}
	}
	return spec
}
