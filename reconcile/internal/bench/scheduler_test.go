//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// workload is run on the scheduler alone.
type workload struct {
	spec  *schema.Spec
	nodes []schema.Node
	// running are placed beforehand. Only arriving are timed, from their submission until no task is stopping.
	running, arriving []table.Job
	// placements, unless 0, and evictions are how many tasks the arrivals must start and stop.
	placements, evictions int
	// exitGap, unless 0, makes evicted tasks exit one at a time, so far apart.
	exitGap time.Duration
}

// fleetOf returns nodes with 64 cores, 512 GiB and so many GPUs, in racks of 20.
func fleetOf(b *testing.B, count, gpus int) []schema.Node {
	var fleet strings.Builder
	fleet.WriteString("name,cpu,memory,gpu,rack,gpu_model\n")
	for index := range count {
		fmt.Fprintf(&fleet, "node-%06d,64,512GiB,%d,rack-%d,%s\n", index, gpus, index/20, modelOf(index))
	}
	return must(table.ReadFleet("fleet.csv", strings.NewReader(fleet.String())))(b)
}

// jobsOf returns jobs with the specs that shape makes, which all arrive at once.
func jobsOf(count int, shape func(index int, spec *schema.JobSpec)) []table.Job {
	jobs := make([]table.Job, count)
	for index := range jobs {
		jobs[index].Spec = schema.NewJobSpec()
		shape(index, &jobs[index].Spec)
	}
	return jobs
}

func amount(cores, gibibytes, gpus schema.Quantity) schema.Amount {
	return schema.Amount{schema.CPU: cores * schema.Whole, schema.Memory: gibibytes << 30, schema.GPU: gpus * schema.Whole}
}

var origin = time.Unix(0, 0).UTC()

func (w workload) records(jobs []table.Job, first int) []schema.Job {
	records := make([]schema.Job, len(jobs))
	for index, job := range jobs {
		records[index] = schema.Job{ID: schema.JobID(first + index), Spec: new(w.spec.CanonicalJob(job.Spec)), SubmittedAt: job.Submit.After(origin)}
	}
	return records
}

func (w workload) run(b *testing.B) func() cost {
	running, arriving := w.records(w.running, 1), w.records(w.arriving, 1+len(w.running))
	return func() cost {
		s := w.idle()
		play(s, running)
		var placed, stopped int
		took := measure(func() { placed, stopped = playWithGap(s, arriving, w.exitGap) })
		if placed == 0 || w.placements > 0 && placed != w.placements || stopped != w.evictions {
			b.Fatalf("%d tasks were placed and %d evicted, want %d and %d", placed, stopped, w.placements, w.evictions)
		}
		return took
	}
}

// play schedules after the arrivals of each instant, and ends evicted tasks at once.
func play(s *scheduler.Scheduler, jobs []schema.Job) (placed, stopped int) {
	return playWithGap(s, jobs, 0)
}

// playWithGap is play with a workload's exitGap. Each exit then has a pass of its own.
func playWithGap(s *scheduler.Scheduler, jobs []schema.Job, exitGap time.Duration) (placed, stopped int) {
	for index, job := range jobs {
		s.Submit(job)
		now := job.SubmittedAt
		var stopping []schema.AttemptID
		for again := index+1 == len(jobs) || !jobs[index+1].SubmittedAt.Equal(now); again; {
			s.Schedule(now)
			_, events := s.TakeChanges()
			for _, event := range events {
				switch event.Kind {
				case scheduler.Placed:
					placed++
				case scheduler.StopAsked:
					stopping = append(stopping, event.Attempt)
				}
			}
			exits := len(stopping)
			if exitGap > 0 {
				exits = min(exits, 1)
				now = now.Add(exitGap)
			}
			for _, id := range stopping[:exits] {
				s.Ended(now, id, schema.Exit{Kind: schema.ExitStopped, At: now})
			}
			stopping, stopped, again = stopping[exits:], stopped+exits, exits > 0
		}
	}
	return placed, stopped
}

// cpuTasks is two tasks for each node.
func cpuTasks(b *testing.B, nodes, replicas int) workload {
	return workload{
		spec: loadSpec(b, "cluster {}"), nodes: fleetOf(b, nodes, 0), placements: 2 * nodes,
		arriving: jobsOf(2*nodes/replicas, func(_ int, job *schema.JobSpec) {
			job.Resources, job.Replicas, job.Gang = amount(32, 1, 0), replicas, false
		}),
	}
}

// BenchmarkCPUTasks times the scheduler alone on 5,000 nodes, from the first submission to the last decision.
// Its peer is run by hand just before: yunikorn-core be3bb487, in process, with logging and events off, timed from its
// first placement to its last. The best of three counts.
func BenchmarkCPUTasks(b *testing.B) {
	const nodes, tasks = 5000, 10_000
	for _, jobs := range []int{100, tasks} {
		b.Run(fmt.Sprint("jobs=", jobs), func(b *testing.B) {
			took := medians(cpuTasks(b, nodes, tasks/jobs).run(b))[0]
			report(b, map[string]float64{"placements/s": tasks / took.time.Seconds()})
		})
	}
}

// BenchmarkAlibabaDecisions times the packing experiment, one pod at a time. A decision is a placement or a refusal.
func BenchmarkAlibabaDecisions(b *testing.B) {
	for _, pods := range []string{"default", "gpuspec33"} {
		b.Run(pods, func(b *testing.B) {
			w := readScenario(b, packingScenario(b, pods, "", 1))
			report(b, map[string]float64{"decisions/s": float64(len(w.arriving)) / medians(w.run(b))[0].time.Seconds()})
		})
	}
}

// alibabaCopies has the whole experiment, with another seed, for each thousand nodes that are asked for.
func alibabaCopies(b *testing.B, pods string, nodes int) workload {
	w := readScenario(b, packingScenario(b, pods, "", 1))
	for copied := 1; copied < nodes/1000; copied++ {
		other := readScenario(b, packingScenario(b, pods, "", 1+copied))
		for _, node := range other.nodes {
			node.Name += schema.NodeName(fmt.Sprint("-", copied))
			w.nodes = append(w.nodes, node)
		}
		for _, job := range other.arriving {
			job.Submit = w.arriving[len(w.arriving)-1].Submit + schema.Duration(time.Second)
			w.arriving = append(w.arriving, job)
		}
	}
	slices.SortFunc(w.nodes, func(a, b schema.Node) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return w
}

// evictions fills the cluster with one queue's one-GPU jobs. Another takes back its half.
func evictions(b *testing.B, nodes int) workload {
	oneGPU := func(queue schema.QueueName) func(int, *schema.JobSpec) {
		return func(_ int, job *schema.JobSpec) { job.Queue, job.Resources = queue, amount(4, 32, 1) }
	}
	return workload{
		spec:  loadSpec(b, "queue \"owner\" { guarantee = { gpu = \"50%\" } }\nqueue \"borrower\" {}"),
		nodes: fleetOf(b, nodes, 8), running: jobsOf(8*nodes, oneGPU("borrower")), arriving: jobsOf(4*nodes, oneGPU("owner")),
		placements: 4 * nodes, evictions: 4 * nodes,
	}
}

// affinities has five jobs for each ten nodes, each with another rule about neighbours.
func affinities(b *testing.B, nodes int) workload {
	return workload{
		spec: loadSpec(b, "cluster {}"), nodes: fleetOf(b, nodes, 8), placements: nodes / 10 * (8 + 8 + 1 + 4 + 5),
		arriving: jobsOf(nodes/2, func(index int, job *schema.JobSpec) {
			app := schema.Tag(fmt.Sprint("app-", index/5))
			among := func(tag schema.Tag, scope schema.AttributeName) []schema.Neighbours {
				return []schema.Neighbours{{Tag: tag, Scope: scope, Among: schema.AmongAll}}
			}
			job.Resources = amount(1, 1, 0)
			switch index % 5 {
			case 0:
				job.Replicas, job.Resources, job.Constraints = 8, amount(16, 128, 4), []schema.Placement{{Same: "rack"}}
			case 1:
				job.Replicas, job.Resources, job.Constraints = 8, amount(4, 32, 1), []schema.Placement{{AntiAffinity: among("", schema.NodeScope)}}
			case 2:
				job.Tags, job.Constraints = []schema.Tag{app, "lead"}, []schema.Placement{{AntiAffinity: among("lead", schema.NodeScope)}}
			case 3:
				job.Replicas, job.Gang, job.Constraints = 4, false, []schema.Placement{{Affinity: among(app, "rack")}}
			case 4:
				job.Replicas, job.Gang, job.Tags = 5, false, []schema.Tag{"cache"}
				job.Constraints = []schema.Placement{{AntiAffinity: among("cache", schema.NodeScope)}}
			}
		}),
	}
}

// BenchmarkGrowth goes from 1,000 nodes to 10,000, with ten times the jobs.
func BenchmarkGrowth(b *testing.B) {
	for _, kind := range []struct {
		name string
		make func(*testing.B, int) workload
	}{
		{"cpu", func(b *testing.B, nodes int) workload { return cpuTasks(b, nodes, 1) }},
		{"default", func(b *testing.B, nodes int) workload { return alibabaCopies(b, "default", nodes) }},
		{"gpuspec33", func(b *testing.B, nodes int) workload { return alibabaCopies(b, "gpuspec33", nodes) }},
		{"eviction", evictions}, {"affinity", affinities},
	} {
		b.Run(kind.name, func(b *testing.B) { reportGrowth(b, kind.make(b, 1000).run(b), kind.make(b, 10_000).run(b)) })
	}
}

// idle returns the workload's cluster with no jobs. Its configuration is applied, so that reservations get their nodes.
func (w workload) idle() *scheduler.Scheduler {
	return scheduler.NewReconfigured(schema.Snapshot{Spec: schema.NewSpec(), Nodes: w.nodes}, origin, w.spec, nil)
}
