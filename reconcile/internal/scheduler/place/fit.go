package place

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// The functions here test given spots, and search for none.

// FitsNow reports whether a job can start in some spots now, beside the holds that bind it.
func FitsNow(c *cluster.Cluster, j *cluster.Job, spots []cluster.Spot, held HeldLoad) bool {
	return FitInTurn(c, j, spots, vector.Always, func(spot cluster.Spot) bool {
		n := spot.Node
		load := n.Loads[vector.Now].Clone()
		load.Widen(&n.Loads[vector.Later])
		if holds := held(n); holds != nil {
			load.Widen(holds)
		}
		return n.TakesWork() && n.Fits(spot.Grant, load, n.Node.BusyPorts) && policy.Admits(c, j.Role(spot.Role), n, policy.BothMoments...)
	})
}

// NoHolds is the HeldLoad of a job that no hold binds.
func NoHolds(*cluster.Node) *machine.Load { return nil }

// FitsLater reports whether a job fits in some spots once the tasks that are stopping are gone.
func FitsLater(c *cluster.Cluster, j *cluster.Job, spots []cluster.Spot) bool {
	return FitInTurn(c, j, spots, vector.OnlyLater, func(spot cluster.Spot) bool {
		n := spot.Node
		return n.Fits(spot.Grant, &n.Loads[vector.Later], n.ForeignPorts()) && policy.Admits(c, j.Role(spot.Role), n, vector.Later)
	})
}

// FitInTurn reports whether each spot passes a test while the job's tasks occupy the earlier ones.
func FitInTurn(c *cluster.Cluster, j *cluster.Job, spots []cluster.Spot, times vector.Times, fits func(cluster.Spot) bool) bool {
	trial := c.NewTrial(cluster.Loads, times)
	defer trial.Rollback()
	for _, spot := range spots {
		if !fits(spot) {
			return false
		}
		trial.Add(j.At(spot))
	}
	return true
}

// StillSuits reports whether a reservation's spots are still ones that its job may have.
func StillSuits(r *cluster.Reservation) bool {
	for position, task := range r.Tasks {
		n, role := task.Node, task.TaskRole()
		class := role.Class
		isOfOneModel := policy.GPUModelFor(class, n) == policy.GPUModelFor(class, r.Tasks[role.First()].Node)
		if policy.BarsOn(class, n, policy.Lasting) != 0 || !n.Suits(role.RequestOf(position), task.Grant) || !isOfOneModel || policy.VetoOnKept(r.Job, n) != (policy.Veto{}) {
			return false
		}
	}
	return true
}
