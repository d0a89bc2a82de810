package view

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// GPUNeedsOf returns what a job asks of its GPUs.
func GPUNeedsOf(job *schema.Job) api.GPUNeeds {
	return api.GPUNeeds{GPUTypes: job.Spec.GPUTypes, GPUMemory: job.Spec.GPUMemory}
}

func (r *Reader) dueEviction(job *schema.Job) *api.DueEviction {
	if stop := r.Scheduler.FirstDueEviction(job.ID); stop != nil {
		return &api.DueEviction{At: stop.At, Message: EvictionCause(stop)}
	}
	return nil
}

func viewAllowance(a *scheduler.Allowance) *api.Allowance {
	if a == nil {
		return nil
	}
	return &api.Allowance{GPUHours: a.GPUHours, Left: a.Left, Period: a.Period, Then: a.Then, IsSpent: a.IsSpent, RenewsAt: a.RenewsAt, RunsOutAt: a.RunsOutAt}
}

func viewWindow(window scheduler.WindowStatus) api.Window {
	return api.Window{
		Address: window.Address, Start: window.Start, End: window.End, HasBegun: window.HasBegun, Nodes: len(window.Nodes), Fault: window.Fault,
	}
}

func (r *Reader) windowsOn(node scheduler.NodeStatus) (windows []api.NodeWindow) {
	for _, window := range node.Windows {
		windows = append(windows, api.NodeWindow{
			Address: window.Address, Start: window.Start, End: window.End, HasBegun: !window.Start.After(r.Now), Part: window.Part,
		})
		if window.Address.Type == schema.ReservationBlock {
			windows[len(windows)-1].Queues = r.Live.Spec.Reservations[schema.WindowName(window.Address.Name)].Queues
		}
	}
	return windows
}
