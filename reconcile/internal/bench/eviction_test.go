//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// BenchmarkMakingRoom has the evictions that are hardest to plan, each on 200 nodes and on 2,000.
// Victims exit one at a time.
func BenchmarkMakingRoom(b *testing.B) {
	for _, kind := range []struct {
		name      string
		make      func(*testing.B, int, variety) workload
		varieties []variety
	}{
		{"racks", gangsInRacks, []variety{alike}},
		{"one-gang", oneLargeGang, []variety{alike}},
		{"large-victim", largeVictim, []variety{alike}},
		{"too-large", gangsTooLarge, bothEnds},
		{"limit", priorityAtLimit, bothEnds},
		{"few-nodes-match", fewNodesMatch, bothEnds},
		{"memory-binds", memoryBinds, bothEnds},
	} {
		on := func(nodes int) trial {
			return func(b *testing.B, v variety) func() cost {
				w := kind.make(b, nodes, v)
				w.exitGap = time.Millisecond
				return w.run(b)
			}
		}
		few := compare(b, kind.name+"/nodes=200", on(200), kind.varieties, nil)
		compare(b, kind.name+"/nodes=2000", on(2000), kind.varieties, map[string]timings{"times-200-nodes": few})
	}
}

// gangsInRacks takes a quarter of the nodes with gangs that each want half a rack.
func gangsInRacks(b *testing.B, nodes int, _ variety) workload {
	w := evictions(b, nodes)
	w.arriving = jobsOf(nodes/40, func(_ int, job *schema.JobSpec) {
		job.Queue, job.Replicas, job.Resources, job.Constraints = "owner", 10, amount(32, 256, 8), []schema.Placement{{Same: "rack"}}
	})
	w.placements, w.evictions = nodes/4, 2*nodes
	return w
}

// oneLargeGang takes a quarter of the nodes.
func oneLargeGang(b *testing.B, nodes int, _ variety) workload {
	w := evictions(b, nodes)
	w.arriving = jobsOf(1, func(_ int, job *schema.JobSpec) {
		job.Queue, job.Replicas, job.Resources = "owner", nodes/4, amount(32, 256, 8)
	})
	w.placements, w.evictions = nodes/4, 2*nodes
	return w
}

// largeVictim has a job of one GPU evict a gang that has every node.
func largeVictim(b *testing.B, nodes int, _ variety) workload {
	w := evictions(b, nodes)
	w.running = jobsOf(1, func(_ int, job *schema.JobSpec) {
		job.Queue, job.Replicas, job.Resources = "borrower", nodes, amount(32, 256, 8)
	})
	for _, node := range w.nodes {
		node.Attributes[schema.GPUModelAttribute] = modelOf(0) // A gang needs one model.
	}
	w.arriving = w.arriving[:1]
	w.placements, w.evictions = 1, nodes
	return w
}

// gangsTooLarge has gangs wait for a quarter of the nodes while small jobs take back a twentieth, one at a time.
// The only queue that can be asked for room has half the nodes, and borrows a tenth.
func gangsTooLarge(b *testing.B, nodes int, v variety) workload {
	w := evictions(b, nodes)
	w.spec = loadSpec(b, `
		queue "owner" { guarantee = { gpu = "50%" } }
		queue "borrower" { guarantee = { gpu = "40%" } }
		queue "safe" { preemptible = false }`)
	if isSharing { // A gang needs all of one type's guarantee, which its hold would keep from the small jobs.
		w.spec.Cluster.ReserveAfter = schema.Duration(time.Hour)
	}
	for index := range 4 * nodes {
		w.running[index].Spec.Queue = "safe"
	}
	gangs := v.applyTo(jobsOf(10, func(_ int, job *schema.JobSpec) {
		job.Queue, job.Replicas, job.Resources = "owner", nodes/4, amount(32, 256, 8)
	}))
	w.placements, w.evictions = 8*nodes/20, 8*nodes/20
	w.arriving = w.arriving[:w.placements]
	for index := range w.arriving {
		w.arriving[index].Submit = schema.Duration(time.Duration(index) * time.Second)
	}
	w.arriving = append(gangs, w.arriving...)
	return w
}

// priorityAtLimit replaces half of a queue's jobs, while the nodes beyond its limit stand idle.
func priorityAtLimit(b *testing.B, nodes int, v variety) workload {
	w := evictions(b, nodes)
	w.spec = loadSpec(b, "queue \"owner\" {\nlimit = { gpu = \"50%\" }\npreempt_by_priority = true\n}")
	w.running, w.arriving = w.running[:4*nodes], v.applyTo(w.arriving[:2*nodes])
	for index := range w.running {
		w.running[index].Spec.Queue = "owner"
	}
	for index := range w.arriving {
		w.arriving[index].Spec.Priority = 1
	}
	w.placements, w.evictions = 2*nodes, 2*nodes
	return w
}

// fewNodesMatch takes back the last tenth of the nodes, which the jobs require.
func fewNodesMatch(b *testing.B, nodes int, v variety) workload {
	w := evictions(b, nodes)
	for index := range w.nodes {
		w.nodes[index].Attributes["zone"] = fmt.Sprint("zone-", 10*index/nodes)
	}
	last := schema.Condition{Operator: schema.Equal, Attribute: "zone", Operands: []schema.Operand{{Kind: schema.TextOperand, Text: "zone-9"}}}
	w.placements, w.evictions = 8*nodes/10, 8*nodes/10
	w.arriving = v.applyTo(w.arriving[:w.placements])
	for index := range w.arriving {
		w.arriving[index].Spec.Constraints = []schema.Placement{{Require: &last}}
	}
	return w
}

// memoryBinds has jobs with no GPU take back memory on nodes that have only 4 GiB free. Each needs one victim, and nearly all its room.
func memoryBinds(b *testing.B, nodes int, v variety) workload {
	w := workload{
		spec:  loadSpec(b, "queue \"owner\" { guarantee = { memory = \"50%\" } }\nqueue \"borrower\" {}"),
		nodes: fleetOf(b, nodes, 0), placements: nodes, evictions: nodes,
		running:  jobsOf(4*nodes, func(_ int, job *schema.JobSpec) { job.Queue, job.Resources = "borrower", amount(4, 127, 0) }),
		arriving: v.applyTo(jobsOf(nodes, func(_ int, job *schema.JobSpec) { job.Queue, job.Resources = "owner", amount(4, 32, 0) })),
	}
	for index := range w.arriving {
		asked := w.arriving[index].Spec.Resources
		asked[schema.Memory] = 105<<30 + asked[schema.Memory]/3
	}
	return w
}
