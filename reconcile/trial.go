package reconcile

import (
	"maps"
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
	// windows returns those that are not over.
	windows func() []scheduler.WindowStatus
	// liveWindows does the same under the live configuration.
	liveWindows func() []scheduler.WindowStatus
}

func newTrial(live Live, desired *schema.Spec) *trial {
	t, idle, now := &trial{desired: desired}, schema.Snapshot{Spec: live.Snapshot.Spec, Nodes: live.Snapshot.Nodes}, live.Now
	var windows []scheduler.WindowStatus
	t.scheduler = sync.OnceValue(func() *scheduler.Scheduler {
		s := scheduler.NewReconfigured(idle, now, unpaused(desired), nil)
		windows = s.Windows()
		return s
	})
	t.nodes = sync.OnceValue(func() []scheduler.NodeStatus { return t.scheduler().Nodes() })
	t.windows = func() []scheduler.WindowStatus {
		if len(desired.Maintenance)+len(desired.Reservations) == 0 {
			return nil
		}
		t.scheduler()
		return windows
	}
	t.liveWindows = sync.OnceValue(func() []scheduler.WindowStatus { return newTrial(Live{Snapshot: idle, Now: now}, idle.Spec).windows() })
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
