//go:build linux

package bench

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// unscheduled returns the cluster with its first jobs running, before any pass has seen those that wait.
func (c busyCluster) unscheduled(b *testing.B, v variety) schema.Snapshot {
	w := workload{spec: loadSpec(b, c.configuration()), nodes: fleetOf(b, int(c), 8)}
	running, waiting := c.jobs(v)
	records := w.records(slices.Concat(running, waiting), 1)
	s := w.idle()
	for batch := range slices.Chunk(records[:len(running)], int(c)) {
		play(s, batch)
	}
	snapshot := s.Snapshot()
	snapshot.Jobs = append(snapshot.Jobs, records[len(running):]...)
	return snapshot
}

func liveMebibytes() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc) / (1 << 20)
}

// cpuSecondsOf starts with no garbage to collect.
func cpuSecondsOf(work func()) float64 {
	runtime.GC()
	start := cpuTime()
	work()
	return (cpuTime() - start).Seconds()
}

// BenchmarkLargeIndex is the CPU time and the memory of a copy of the large cluster, as a restart, a plan or explain makes it.
func BenchmarkLargeIndex(b *testing.B) {
	for _, v := range []variety{alike, inEverything} {
		b.Run(v.name, func(b *testing.B) {
			snapshot := largeCluster.unscheduled(b, v)
			var s *scheduler.Scheduler
			before := liveMebibytes()
			seconds := cpuSecondsOf(func() { s = scheduler.New(snapshot) })
			report(b, map[string]float64{"s-index": seconds, "MiB-index": liveMebibytes() - before, "s-snapshot": cpuSecondsOf(func() { s.Snapshot() })})
			runtime.KeepAlive(snapshot)
		})
	}
}

// BenchmarkLargeReasons is the CPU time of the reasons of 100,000 jobs that all differ. They wait
// on a full cluster, for whole nodes while thousands of single GPUs are free, or for lost nodes.
func BenchmarkLargeReasons(b *testing.B) {
	snapshot := largeCluster.unscheduled(b, inEverything)
	explain := func(name string, want schema.ReasonCode) {
		b.Run(name, func(b *testing.B) {
			explainer, found := scheduler.New(snapshot).Explainer(origin), 0
			report(b, map[string]float64{"s": cpuSecondsOf(func() {
				for index := range snapshot.Jobs {
					if reason, _ := explainer.Reason(snapshot.Jobs[index].ID); reason.Code == want {
						found++
					}
				}
			})})
			if found < 10*int(largeCluster) {
				b.Fatalf("only %d jobs wait for %s", found, want)
			}
		})
	}
	explain("full", schema.ReasonResources)

	snapshot.Jobs = slices.DeleteFunc(snapshot.Jobs, func(job schema.Job) bool {
		return len(job.Tasks) > 0 && job.Spec.Resources[schema.GPU] == schema.Whole && job.Tasks[0].Attempt.GPUs[0].Index == 0
	})
	for _, job := range snapshot.Jobs {
		if len(job.Tasks) == 0 {
			job.Spec.Resources[schema.GPU] = 8 * schema.Whole
		}
	}
	explain("scattered", schema.ReasonFragmented)

	snapshot.Jobs = slices.DeleteFunc(snapshot.Jobs, func(job schema.Job) bool { return len(job.Tasks) > 0 })
	for index := range snapshot.Nodes {
		snapshot.Nodes[index].Lost = true
	}
	explain("lost", schema.ReasonNeverFits)
}

// BenchmarkLargeApply is the CPU time of an apply: outside the leader's loop, and in it.
func BenchmarkLargeApply(b *testing.B) {
	for _, v := range []variety{alike, inEverything} {
		b.Run(v.name, func(b *testing.B) {
			s, now := largeCluster.settled(b, v)
			live := reconcile.Live{Snapshot: s.Snapshot(), Mark: s.Mark(), Now: now, NextJob: schema.JobID(20 * largeCluster)}
			request := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: loadSpec(b, largeCluster.changed())}, MaxEvictions: math.MaxInt}
			var prepared *reconcile.Prepared
			report(b, map[string]float64{"s-prepare": cpuSecondsOf(func() { prepared = reconcile.Prepare(live, request) })})
			report(b, map[string]float64{"s-in-loop": cpuSecondsOf(func() {
				must(prepared.Resolve(reconcile.Commit{Live: live, Scheduler: s, IsScheduling: true}))(b)
			})})
		})
	}
}
