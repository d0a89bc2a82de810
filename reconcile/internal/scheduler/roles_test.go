package scheduler_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// TestRandomRoles has many jobs of a few kinds with roles contend with plain ones, on more nodes than TestRandomClusters has.
func TestRandomRoles(t *testing.T) {
	var placed atomic.Int64
	t.Cleanup(func() {
		if placed.Load() == 0 {
			t.Error("no job with roles was placed")
		}
	})
	for seed := range max(*seeds/8, 1) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice.New(seed)
			w.Reconfigure(w.now, d.Spec(), nil)
			for index := range 16 {
				node := d.Node()
				node.Name = schema.NodeName(fmt.Sprint("n", index))
				w.SetNode(w.now, node)
			}
			var kinds []schema.JobSpec
			for range 5 {
				kinds = append(kinds, d.Job(w.Spec()), d.RoleJob(w.Spec()))
			}
			for range stepsPerSeed / 4 {
				w.churn(d, kinds)
				w.LimitCaches(dice.Pick(d, cluster.FullCaches, cluster.FullCaches, cluster.FullCaches, 5))
				w.now = w.now.Add(dice.Pick(d, 0, time.Minute))
				w.schedule()
			}
			placed.Add(int64(len(w.holding(func(job *schema.Job, _ *schema.Task) bool { return len(job.Spec.Roles) > 1 }))))
			w.expectReasons()
			w.expectEvictionsToStop()
			w.expectCleanEnd()
		})
	}
}

// TestRolesAgainstBruteForce tries every node for every task of a head and its workers, on idle nodes.
func TestRolesAgainstBruteForce(t *testing.T) {
	for seed := range 25 * *seeds {
		w, d := newWorld(t), dice.New(seed)
		free := make([]schema.Amount, 1+d.IntN(3))
		for index := range free {
			cpu, gpus := dice.Pick[schema.Quantity](d, 4, 8, 8, 16)*schema.Whole, dice.Pick(d, 0, 2, 4)
			free[index] = schema.Amount{schema.CPU: cpu, schema.GPU: schema.Quantity(gpus) * schema.Whole}
			w.SetNode(w.now, schema.Node{
				Name: schema.NodeName(fmt.Sprint("n", index)), Resources: schema.Amount{schema.CPU: cpu, schema.Memory: 64 << 30},
				Devices: dice.Devices(schema.GPU, gpus), Features: schema.Features(),
			})
		}
		role := func(replicas int) schema.Role {
			cpu, gpu := dice.Pick[schema.Quantity](d, 1, 2, 4, 7, 8), dice.Pick[schema.Quantity](d, 0, 0, 1, 2)
			return schema.Role{Replicas: replicas, Resources: schema.Amount{schema.CPU: cpu * schema.Whole, schema.GPU: gpu * schema.Whole}}
		}
		head, worker := role(1), role(1+d.IntN(4))
		job := schema.NewJobSpec()
		job.Roles = map[schema.RoleName]schema.Role{"head": head, "worker": worker}
		w.submit("", job, false)
		w.schedule()
		tasks := []schema.Amount{head.Resources}
		for range worker.Replicas {
			tasks = append(tasks, worker.Resources)
		}
		reason, waits := w.Explainer(w.now).Reason(w.lastID)
		if fits := canAssign(tasks, free); waits == fits || waits && reason.Code != schema.ReasonNeverFits {
			t.Errorf("seed %d: %v on %v fits: %t, and has the reason %q", seed, tasks, free, fits, reason)
		}
	}
}

func canAssign(tasks, free []schema.Amount) bool {
	if len(tasks) == 0 {
		return true
	}
	for index, room := range free {
		free[index] = schema.Amount{schema.CPU: room[schema.CPU] - tasks[0][schema.CPU], schema.GPU: room[schema.GPU] - tasks[0][schema.GPU]}
		fits := free[index][schema.CPU] >= 0 && free[index][schema.GPU] >= 0 && canAssign(tasks[1:], free)
		free[index] = room
		if fits {
			return true
		}
	}
	return false
}
