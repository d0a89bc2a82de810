package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// gpuWorld has nodes of 4 GPUs, in racks of 5.
func gpuWorld(t *testing.T, nodes int, configuration string) *world {
	w := newWorld(t)
	(&scenario{world: w}).apply(configuration)
	for index := range nodes {
		w.SetNode(w.now, schema.Node{
			Name: schema.NodeName(fmt.Sprint("n", index)), Attributes: schema.Attributes{"rack": fmt.Sprint("r", index/5)},
			Resources: schema.Amount{schema.CPU: 16 * schema.Whole, schema.Memory: 64 << 30}, Devices: dice.Devices(schema.GPU, 4),
		})
	}
	return w
}

// submitWholeNodes submits jobs that each want one node's GPUs.
func (w *world) submitWholeNodes(count int, queue schema.QueueName) {
	for range count {
		w.submit("", gpuJob(queue, 4), false)
	}
}

func isStopping(_ *schema.Job, task *schema.Task) bool { return task.State == schema.TaskStopping }

// TestClaimsThatLast has victims that are slow to exit, and requests that differ where it matters. So claims wait
// through many passes, and shared bounds are often too low. world.schedule compares with a scheduler that has neither.
func TestClaimsThatLast(t *testing.T) {
	for seed := range max(*seeds/4, 1) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			d := dice.New(seed)
			w := gpuWorld(t, dice.Pick(d, 10, 20, 45), fmt.Sprintf(`
				cluster {
					preemption { max_in_grace = %q }
				}
				queue "owner" { guarantee = { gpu = "50%%" } }
				queue "borrower" { guarantee = { gpu = %q } }
				queue "ranked" {
					limit = { gpu = 12 }
					preempt_by_priority = true
				}`, dice.Pick(d, "10%", "30%", "100%"), dice.Pick(d, "10%", "40%")))
			for range 30 {
				w.submit("", variedJob(d, dice.Pick[schema.QueueName](d, "borrower", "borrower", "ranked")), false)
			}
			for range 40 {
				w.schedule()
				if d.Chance(60) {
					w.submit("", variedJob(d, dice.Pick[schema.QueueName](d, "owner", "owner", "ranked", "borrower")), false)
				}
				for _, id := range w.holding(func(j *schema.Job, task *schema.Task) bool { return isStopping(j, task) && d.Chance(20) }) {
					w.exit(id, schema.ExitStopped, 143)
				}
				for _, id := range w.holding(func(*schema.Job, *schema.Task) bool { return d.Chance(1) }) {
					w.exit(id, schema.ExitOwn, dice.Pick(d, 0, 0, 1))
				}
				w.now = dice.Pick[schema.Duration](d, 0, 1e9, 20e9).After(w.now)
			}
		})
	}
}

func variedJob(d dice.Dice, queue schema.QueueName) schema.JobSpec {
	job := gpuJob(queue, dice.Pick(d, 0, 1, 1, 2, 4))
	job.Resources[schema.Memory] = schema.Quantity(1+d.IntN(30)) << 30
	job.Priority, job.Replicas, job.Gang = d.IntN(3), dice.Pick(d, 1, 1, 3, 16), d.Chance(60)
	job.Tags = dice.Pick(d, nil, []schema.Tag{"x"}, []schema.Tag{"y"})
	apart := func(tag schema.Tag, scope schema.AttributeName) schema.Placement {
		return schema.Placement{AntiAffinity: []schema.Neighbours{{Tag: tag, Scope: scope, Among: schema.AmongAll}}}
	}
	if d.Chance(25) {
		job.Constraints = []schema.Placement{dice.Pick(d, schema.Placement{Same: "rack"}, apart("", schema.NodeScope), apart("x", schema.NodeScope), apart("y", "rack"))}
	}
	return job
}

func TestAVictimsExitLeavesOtherClaimsAlone(t *testing.T) {
	w := gpuWorld(t, 100, "queue \"owner\" { guarantee = { gpu = \"50%\" } }\nqueue \"borrower\" {}")
	w.submitWholeNodes(100, "borrower")
	w.schedule()
	w.submitWholeNodes(10, "owner")
	w.schedule()
	victims := w.holding(isStopping)
	changed := w.ChangedNodes(func() {
		w.exit(victims[0], schema.ExitStopped, 143)
		w.Schedule(w.now)
	})
	if len(victims) != 10 || changed != 1 {
		t.Errorf("the exit of one of %d victims has changed %d nodes, want 1 of 10", len(victims), changed)
	}
}

func TestCouldClaimRulesOutHopelessJobs(t *testing.T) {
	const owed = "guarantee = { gpu = 20 }"
	for name, test := range map[string]struct {
		// These are the arguments of three blocks. The borrower has 4 of 10 nodes, and no one else may be evicted.
		owner, borrower, preemption string
		// before is the owner's earlier jobs, and tasks is the size of the job in question. Each task has a node.
		before, tasks int
		want          bool
		wantWake      time.Duration
	}{
		"others borrow":          {owner: owed, tasks: 1, want: true},
		"no right":               {tasks: 1},
		"nothing lower runs":     {owner: "preempt_by_priority = true", tasks: 1},
		"no one may be evicted":  {owner: owed, borrower: "preemptible = false", tasks: 1},
		"grace is used up":       {owner: owed, before: 1, tasks: 1},
		"too few nodes may go":   {owner: owed, tasks: 5},
		"enough is borrowed":     {owner: owed, borrower: "guarantee = { gpu = 4 }", tasks: 3, want: true},
		"too little is borrowed": {owner: owed, borrower: "guarantee = { gpu = 12 }", tasks: 3},
		"min_runtime":            {owner: owed, preemption: `min_runtime = "1m"`, tasks: 1, wantWake: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := gpuWorld(t, 10, fmt.Sprintf(`
				cluster {
					preemption { %s }
				}
				queue "owner" { %s }
				queue "borrower" { %s }
				queue "safe" { preemptible = false }`, test.preemption, test.owner, test.borrower))
			w.submitWholeNodes(4, "borrower")
			w.submitWholeNodes(6, "safe")
			w.schedule()
			w.submitWholeNodes(test.before, "owner")
			w.schedule()
			job := gpuJob("owner", 4)
			job.Replicas = test.tasks
			w.submit("", job, false)
			could, wake := w.CouldClaim(w.now, w.lastID)
			if could != test.want {
				t.Errorf("CouldClaim is %t", could)
			}
			if test.wantWake > 0 && !wake.Equal(w.now.Add(test.wantWake)) {
				t.Errorf("it asks for a pass at %s", wake)
			}
		})
	}
}
