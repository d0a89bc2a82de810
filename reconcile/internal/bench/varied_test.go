//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// trial sets up some work with requests of one variety. What it returns does the work once.
type trial func(*testing.B, variety) func() cost

// timings holds the milliseconds of CPU for each variety, by name, that has run within the bound.
type timings map[string]float64

var (
	eachVariety = []variety{alike, inMemory, inCPU, inTimeLimit, inRequire}
	// bothEnds is enough for a size that is only there to show growth.
	bothEnds = []variety{alike, inMemory}
)

// compare times a trial for each variety, and reports its ratio to the alike one. smaller has the
// timings of the same trial with a tenth of something, under the unit to report that ratio in.
func compare(b *testing.B, name string, work trial, varieties []variety, smaller map[string]timings) timings {
	took := timings{}
	for _, v := range varieties {
		b.Run(name+"/"+v.name, func(b *testing.B) {
			figures := bounded(b, func() map[string]float64 { return meanCPU(work(b, v)) })
			if figures == nil {
				return
			}
			took[v.name] = figures["ms-CPU"]
			if base := took[alike.name]; base > 0 && v.name != alike.name {
				figures["times-alike"] = took[v.name] / base
			}
			for unit, tenth := range smaller {
				if base := tenth[v.name]; base > 0 {
					figures[unit] = took[v.name] / base
				}
			}
			report(b, figures)
		})
	}
	return took
}

// meanCPU repeats quick work ten times, and stops early after two seconds of CPU.
func meanCPU(run func() cost) map[string]float64 {
	var total, slowest time.Duration
	count := 0
	for start := cpuTime(); count < 10 && cpuTime()-start < 2*time.Second; count++ {
		took := run()
		total += took.cpu
		slowest = max(slowest, took.slowest)
	}
	figures := map[string]float64{"ms-CPU": total.Seconds() * 1000 / float64(count)}
	if slowest > 0 {
		figures["ms-slowest"] = slowest.Seconds() * 1000
	}
	return figures
}

// reclaim is the trial in which a queue takes back its half, and the victims exit one at a time.
func reclaim(nodes int) trial {
	return func(b *testing.B, v variety) func() cost {
		w := evictions(b, nodes)
		w.exitGap = time.Millisecond
		v.applyTo(w.arriving)
		return w.run(b)
	}
}

// BenchmarkVariedEviction has a queue take back its guarantee with 1-GPU jobs. The victims exit one at a time, each with a pass of its own.
func BenchmarkVariedEviction(b *testing.B) {
	few := compare(b, "nodes=200", reclaim(200), eachVariety, nil)
	compare(b, "nodes=2000", reclaim(2000), bothEnds, map[string]timings{"times-200-nodes": few})
}

// evictingGang is the trial in which a gang with a rule takes a quarter of the nodes. The requests
// that vary are those of the running jobs, a quarter of which then wait.
func evictingGang(nodes int, rule schema.Placement) trial {
	return func(b *testing.B, v variety) func() cost {
		w := evictions(b, nodes)
		for index := range w.nodes {
			w.nodes[index].Attributes["zone"] = fmt.Sprint("zone-", index%2)
		}
		for index := range v.applyTo(w.running) {
			w.running[index].Spec.Tags = []schema.Tag{"unrelated"}
		}
		w.arriving = jobsOf(1, func(_ int, job *schema.JobSpec) {
			job.Queue, job.Replicas, job.Resources, job.Constraints = "owner", nodes/4, amount(32, 256, 8), []schema.Placement{rule}
		})
		w.placements, w.evictions = nodes/4, 2*nodes
		return w.run(b)
	}
}

// BenchmarkVariedGang has a gang evict its way onto a quarter of the nodes. It is the running jobs that vary, and they have an unrelated tag.
func BenchmarkVariedGang(b *testing.B) {
	grow := func(name string, rule schema.Placement) {
		few := compare(b, name+"/nodes=200", evictingGang(200, rule), eachVariety, nil)
		compare(b, name+"/nodes=2000", evictingGang(2000, rule), bothEnds, map[string]timings{"times-200-nodes": few})
	}
	grow("same", schema.Placement{Same: "zone"})
	grow("anti-affinity", schema.Placement{AntiAffinity: []schema.Neighbours{{Scope: schema.NodeScope, Among: schema.AmongAll}}})
}
