//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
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
			figures := bounded(b, func() map[string]float64 { return map[string]float64{"ms-CPU": meanCPU(work(b, v))} })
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

// meanCPU gives milliseconds. It repeats quick work ten times, and stops early after two seconds of CPU.
func meanCPU(run func() cost) float64 {
	var total time.Duration
	count := 0
	for start := cpuTime(); count < 10 && cpuTime()-start < 2*time.Second; count++ {
		total += run().cpu
	}
	return total.Seconds() * 1000 / float64(count)
}

// backlog is a cluster that is full of 1-GPU jobs, with more of them waiting in all of its queues.
type backlog struct {
	nodes, queues, waiting int
	// gangNodes, unless 0, gives each queue a waiting gang of so many whole nodes, ahead of its small jobs.
	gangNodes int
}

// cancel is the trial that cancels a running job once holds are due: the pass that stops it, and
// the pass after it has ended.
func (c backlog) cancel(b *testing.B, v variety) func() cost {
	var text strings.Builder
	text.WriteString("cluster { reserve_after = \"1s\" }\n")
	for index := range c.queues {
		fmt.Fprintf(&text, "queue \"team-%d\" {}\n", index)
	}
	small := func(index int, job *schema.JobSpec) {
		job.Queue, job.Resources = schema.QueueName(fmt.Sprint("team-", index%c.queues)), amount(4, 32, 1)
	}
	running := jobsOf(8*c.nodes, func(index int, job *schema.JobSpec) {
		small(index, job)
		// With this, holds weigh the waiting jobs' time limits. All are too long to backfill.
		job.TimeLimit = schema.Duration(15 * time.Minute)
	})
	waiting := v.applyTo(jobsOf(c.waiting, small))
	if c.gangNodes > 0 {
		gangs := jobsOf(c.queues, func(index int, job *schema.JobSpec) {
			small(index, job)
			job.Replicas, job.Resources = c.gangNodes, amount(32, 256, 8)
		})
		waiting = slices.Concat(gangs, waiting)
	}
	w := workload{spec: loadSpec(b, text.String()), nodes: fleetOf(b, c.nodes, 8)}
	s, now := scheduler.New(schema.Snapshot{Spec: w.spec, Nodes: w.nodes}), origin.Add(time.Minute)
	if placed, _ := play(s, w.records(running, 1)); placed != len(running) {
		b.Fatalf("%d of %d jobs run", placed, len(running))
	}
	play(s, w.records(waiting, 1+len(running)))
	var id schema.JobID
	return func() cost {
		id += 37 // Another node and queue each time.
		now = now.Add(time.Second)
		took := measure(func() {
			s.Cancel(now, id, "cancelled")
			s.Schedule(now)
			s.Ended(now, schema.AttemptID{Job: id, Number: 1}, schema.Exit{Kind: schema.ExitStopped, At: now})
			s.Schedule(now)
			s.TakeChanges()
		})
		if s.Job(id) != nil {
			b.Fatalf("job %d is still live", id)
		}
		return took
	}
}

// BenchmarkVariedCancel has gangs that together want twice the cluster.
func BenchmarkVariedCancel(b *testing.B) {
	fewNodes := compare(b, "nodes=50", backlog{nodes: 50, queues: 20, waiting: 2000, gangNodes: 5}.cancel, bothEnds, nil)
	fewJobs := compare(b, "jobs=200", backlog{nodes: 500, queues: 20, waiting: 200, gangNodes: 50}.cancel, bothEnds, nil)
	compare(b, "full", backlog{nodes: 500, queues: 20, waiting: 2000, gangNodes: 50}.cancel, eachVariety,
		map[string]timings{"times-50-nodes": fewNodes, "times-200-jobs": fewJobs})
}

// BenchmarkVariedQueues ends with more queues that are due a hold than there are GPUs to hold.
func BenchmarkVariedQueues(b *testing.B) {
	few := compare(b, "queues=100", backlog{nodes: 100, queues: 100, waiting: 2000}.cancel, bothEnds, nil)
	compare(b, "queues=1000", backlog{nodes: 100, queues: 1000, waiting: 2000}.cancel, eachVariety, map[string]timings{"times-100-queues": few})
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

func BenchmarkVariedGang(b *testing.B) {
	grow := func(name string, rule schema.Placement) {
		few := compare(b, name+"/nodes=200", evictingGang(200, rule), eachVariety, nil)
		compare(b, name+"/nodes=2000", evictingGang(2000, rule), bothEnds, map[string]timings{"times-200-nodes": few})
	}
	grow("same", schema.Placement{Same: "zone"})
	grow("anti-affinity", schema.Placement{AntiAffinity: []schema.Neighbours{{Scope: schema.NodeScope, Among: schema.AmongAll}}})
}
