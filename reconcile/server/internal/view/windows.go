package view

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
)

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
	}
	return windows
}
