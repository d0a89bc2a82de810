package reconcile

import (
	"maps"
	"slices"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// trial is the desired configuration on today's nodes, with nothing running. The checks, the
// warnings and the drift share its scheduler, which is built when one of them first asks.
type trial struct {
	desired   *schema.Spec
	scheduler func() *scheduler.Scheduler
	// nodes returns every node, lost ones too, by name.
	nodes func() []scheduler.NodeStatus
}

func newTrial(nodes []schema.Node, desired *schema.Spec) *trial {
	t := &trial{desired: desired}
	t.scheduler = sync.OnceValue(func() *scheduler.Scheduler {
		return scheduler.New(schema.Snapshot{Spec: unpaused(desired), Nodes: slices.Clone(nodes)})
	})
	t.nodes = sync.OnceValue(func() []scheduler.NodeStatus { return t.scheduler().Nodes() })
	return t
}

// unpaused returns a copy with every queue open, since a pause would hide any other reason to wait.
func unpaused(spec *schema.Spec) *schema.Spec {
	open := *spec
	open.Queues = maps.Clone(spec.Queues)
	for name, queue := range open.Queues {
		queue.State = schema.QueueOpen
		open.Queues[name] = queue
	}
	return &open
}
