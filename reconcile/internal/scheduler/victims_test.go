package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// lender is a running task, in whole GPUs.
type lender struct {
	queue    schema.QueueName
	node     schema.NodeName
	gpus     int
	stopping bool
}

// fullCluster has two queues borrow three nodes of 8 from an idle owner.
func fullCluster(w *world, d dice.Dice) (guarantees map[schema.QueueName]int) {
	spec, guarantees := schema.NewSpec(), map[schema.QueueName]int{"owner": 8, "a": d.IntN(9), "b": d.IntN(9)}
	spec.Queues = map[schema.QueueName]schema.Queue{}
	for name, guarantee := range guarantees {
		queue := schema.NewQueue()
		queue.Guarantee = schema.Budget{Each: map[schema.Resource]schema.Portion{schema.GPU: {Quantity: schema.Quantity(guarantee) * schema.Whole}}}
		spec.Queues[name] = queue
	}
	spec.Canonicalize()
	w.Reconfigure(w.now, spec, nil)
	for _, name := range []schema.NodeName{"n1", "n2", "n3"} {
		w.SetNode(w.now, schema.Node{Name: name, Resources: schema.Amount{schema.CPU: 64_000, schema.Memory: 64 << 30}, Devices: dice.Devices(schema.GPU, 8)})
	}
	for range 16 {
		job := gpuJob(dice.Pick[schema.QueueName](d, "a", "b"), dice.Pick(d, 1, 1, 2, 4, 8))
		job.MaxWait = new(schema.Duration(0))
		w.submit("", job, false)
		w.schedule()
		w.now = w.now.Add(time.Second)
	}
	return guarantees
}

func gpuJob(queue schema.QueueName, count int) schema.JobSpec {
	job := schema.NewJobSpec()
	job.Queue, job.Resources = queue, schema.Amount{schema.GPU: schema.Quantity(count) * schema.Whole}
	return job
}

// TestVictimsAgainstBruteForce tries every set of victims on every node.
func TestVictimsAgainstBruteForce(t *testing.T) {
	for seed := range 10 * *seeds {
		w, d := newWorld(t), dice.New(seed)
		guarantees, need := fullCluster(w, d), dice.Pick(d, 1, 2, 4, 8)
		w.submit("claimant", gpuJob("owner", need), false)
		w.schedule()
		if w.Job(w.lastID).State() == schema.JobRunning {
			continue
		}
		var lenders, victims []lender
		for _, job := range w.Jobs() {
			for _, task := range job.Tasks {
				found := lender{job.Spec.Queue, task.Attempt.Node, len(task.Attempt.GPUs), task.State == schema.TaskStopping}
				if lenders = append(lenders, found); found.stopping {
					victims = append(victims, found)
				}
			}
		}
		if complaint := judgeVictims(lenders, victims, guarantees, need); complaint != "" {
			t.Errorf("seed %d: for %d GPUs under the guarantees %v, %s: %v", seed, need, guarantees, complaint, lenders)
		}
	}
}

func judgeVictims(lenders, victims []lender, guarantees map[schema.QueueName]int, need int) string {
	sum := func(tasks []lender, test func(lender) bool) (total, largest int) {
		for _, task := range tasks {
			if test(task) {
				total, largest = total+task.gpus, max(largest, task.gpus)
			}
		}
		return total, largest
	}
	// works says whether a set on one node makes room by the rules, and leaves no queue below its guarantee.
	works := func(set []lender) (lawful, mild bool) {
		onNode := func(task lender) bool { return task.node == set[0].node }
		used, _ := sum(lenders, onNode)
		freed, _ := sum(set, onNode)
		lawful, mild = 8-used+freed >= need, true
		for queue, guarantee := range guarantees {
			inQueue := func(task lender) bool { return task.queue == queue }
			use, _ := sum(lenders, inQueue)
			if taken, largest := sum(set, inQueue); taken > 0 {
				lawful, mild = lawful && use-taken+largest > guarantee, mild && use-taken >= guarantee
			}
		}
		return lawful, lawful && mild
	}
	var anyLawful, anyMild bool
	for _, node := range []schema.NodeName{"n1", "n2", "n3"} {
		sets := [][]lender{nil}
		for _, task := range slices.DeleteFunc(slices.Clone(lenders), func(task lender) bool { return task.node != node }) {
			for _, set := range sets {
				sets = append(sets, append(slices.Clip(set), task))
				lawful, mild := works(sets[len(sets)-1])
				anyLawful, anyMild = anyLawful || lawful, anyMild || mild
			}
		}
	}
	if len(victims) == 0 {
		return map[bool]string{true: "no one is evicted, though that would work"}[anyLawful]
	}
	if lawful, mild := works(victims); !lawful || anyMild && !mild {
		return "the victims break the rules, or push a queue below its guarantee without need"
	}
	for index, victim := range victims {
		if rest := slices.Delete(slices.Clone(victims), index, index+1); len(rest) > 0 {
			if lawful, _ := works(rest); lawful {
				return fmt.Sprintf("%v could be spared", victim)
			}
		}
	}
	return ""
}
