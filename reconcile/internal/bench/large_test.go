//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// busyCluster is a number of 8-GPU nodes, with 8 running and 10 waiting jobs for each. The jobs
// are of 48 shapes, and belong to 360 users in 36 queues.
type busyCluster int

const largeCluster busyCluster = 10_000

const (
	teams = 36
	// frees is how many GPUs are freed, one after another.
	frees = 1000
)

// configuration guarantees 72% of the GPUs, and holds room for a job after a second.
func (c busyCluster) configuration() string {
	var text strings.Builder
	text.WriteString("cluster { reserve_after = \"1s\" }\n")
	each := int(c) * 8 / 50
	for team := range teams {
		if team%6 == 0 {
			fmt.Fprintf(&text, "queue \"department-%d\" { guarantee = { gpu = %d } }\n", team/6, 6*each)
		}
		fmt.Fprintf(&text, "queue \"team-%d\" {\n parent = queue.department-%d\n guarantee = { gpu = %d }\n}\n", team, team/6, each)
	}
	return text.String()
}

// changed adds a queue, and a job in it that takes one node in a hundred from the others.
func (c busyCluster) changed() string {
	return c.configuration() + fmt.Sprintf(`
queue "urgent" { guarantee = { gpu = "5%%" } }
job "launch" {
  queue     = queue.urgent
  command   = ["serve"]
  replicas  = %d
  gang      = false
  resources = { cpu = 32, memory = "256GiB", gpu = 8 }
}`, c/100)
}

// jobs returns those that fill every GPU, largest first, and those that then wait. Only those vary.
func (c busyCluster) jobs(v variety) (running, waiting []table.Job) {
	random := rand.New(rand.NewPCG(1, 2))
	ofSize := func(gpus schema.Quantity, forTenNodes int) []table.Job {
		return jobsOf(int(c)/10*forTenNodes, func(index int, job *schema.JobSpec) {
			team, scale := random.IntN(teams), max(gpus, schema.Whole/2)
			job.Queue, job.User = schema.QueueName(fmt.Sprint("team-", team)), schema.UserName(fmt.Sprint("user-", team*10+random.IntN(10)))
			job.Command = []string{"python", "train.py", "--seed", fmt.Sprint(index)}
			job.TimeLimit = schema.Duration(time.Duration(random.IntN(4)) * 12 * time.Hour)
			job.Resources = schema.Amount{
				schema.GPU: gpus, schema.CPU: scale * schema.Quantity(2+random.IntN(4)), schema.Memory: scale * (16 << 30 << random.IntN(2)) / schema.Whole,
			}
		})
	}
	running = slices.Concat(ofSize(8000, 1), ofSize(4000, 2), ofSize(2000, 4), ofSize(1000, 50), ofSize(500, 12), ofSize(0, 11))
	waiting = slices.Concat(ofSize(8000, 5), ofSize(4000, 5), ofSize(2000, 10), ofSize(1000, 65), ofSize(500, 15))
	random.Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
	return running, v.applyTo(waiting)
}

// settled returns the cluster's scheduler, and a time at which its holds are in force.
func (c busyCluster) settled(b *testing.B, v variety) (*scheduler.Scheduler, time.Time) {
	w := workload{spec: loadSpec(b, c.configuration()), nodes: fleetOf(b, int(c), 8)}
	running, waiting := c.jobs(v)
	s, now := w.idle(), origin.Add(time.Minute)
	for batch := range slices.Chunk(w.records(slices.Concat(running, waiting), 1), int(c)) {
		play(s, batch)
	}
	awaitHolds(b, s, now)
	return s, now
}

// awaitHolds ends jobs, at a time when holds are due, until a small job has been about to pass a large one.
func awaitHolds(b *testing.B, s *scheduler.Scheduler, now time.Time) {
	for _, job := range slices.Backward(s.Jobs()) {
		if job.State() != schema.JobRunning || job.Spec.Resources[schema.GPU] != schema.Whole {
			continue
		}
		s.Ended(now, schema.AttemptID{Job: job.ID, Number: 1}, schema.Exit{Kind: schema.ExitOwn, At: now})
		s.Schedule(now)
		changes, _ := s.TakeChanges()
		if slices.ContainsFunc(changes, func(change scheduler.Change) bool { return change.Job.Reservation == schema.Hold }) {
			return
		}
	}
	b.Fatal("no room is held for any job")
}

func checkImpact(b *testing.B, plan api.Plan) {
	if impact := plan.Impact; len(impact.Starts) == 0 || len(impact.Evictions) == 0 {
		b.Fatalf("the plan starts %d jobs and evicts %d", len(impact.Starts), len(impact.Evictions))
	}
}

// BenchmarkPlanImpactGrowth times the leader's part of a plan: the copy of its state, and the planner.
func BenchmarkPlanImpactGrowth(b *testing.B) {
	planning := func(c busyCluster) func() cost {
		s, now := c.settled(b, alike)
		request := api.PlanRequest{Spec: loadSpec(b, c.changed())}
		return func() cost {
			return measure(func() {
				checkImpact(b, must(reconcile.Plan(reconcile.Live{Snapshot: s.Snapshot(), Now: now, NextJob: schema.JobID(18*c + 1)}, request))(b))
			})
		}
	}
	reportGrowth(b, planning(largeCluster/10), planning(largeCluster))
}

// BenchmarkFreedGPUDecision is the scheduler's part of what BenchmarkLargeCluster times, in CPU time.
func BenchmarkFreedGPUDecision(b *testing.B) {
	for _, v := range []variety{alike, inEverything} {
		b.Run(v.name, func(b *testing.B) { report(b, largeCluster.freeInProcess(b, v)) })
	}
}

func (c busyCluster) freeInProcess(b *testing.B, v variety) map[string]float64 {
	s, now := c.settled(b, v)
	var ids []schema.JobID
	for _, job := range s.Jobs() {
		if job.State() == schema.JobRunning && job.Spec.Resources[schema.GPU] == schema.Whole {
			ids = append(ids, job.ID)
		}
	}
	return timeFrees(b, ids, func(id schema.JobID) (seconds float64, isPlaced bool) {
		now = now.Add(10 * time.Millisecond)
		start := cpuTime()
		s.Ended(now, schema.AttemptID{Job: id, Number: 1}, schema.Exit{Kind: schema.ExitOwn, At: now})
		s.Schedule(now)
		seconds = (cpuTime() - start).Seconds()
		_, events := s.TakeChanges()
		return seconds, slices.ContainsFunc(events, func(event scheduler.Event) bool { return event.Kind == scheduler.Placed })
	})
}

// timeFrees ends some of the jobs. The few whose GPU is held, or kept for a larger job, count too.
func timeFrees(b *testing.B, ids []schema.JobID, free func(schema.JobID) (seconds float64, isPlaced bool)) map[string]float64 {
	var times []float64
	placed := 0
	for _, index := range rand.New(rand.NewPCG(3, 4)).Perm(len(ids))[:frees] {
		seconds, isPlaced := free(ids[index])
		if times = append(times, seconds*1000); isPlaced {
			placed++
		}
	}
	if placed < frees*9/10 {
		b.Fatalf("only %d of %d freed GPUs were placed again", placed, frees)
	}
	slices.Sort(times)
	return map[string]float64{"ms-free-p50": times[frees/2], "ms-free-p99": times[frees*99/100], "%-placed-again": 100 * float64(placed) / frees}
}
