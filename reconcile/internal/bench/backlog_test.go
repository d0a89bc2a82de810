//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// backlog is a cluster that is full of 1-GPU jobs, with more of them waiting in all of its queues.
type backlog struct {
	nodes, queues, waiting int
	// gangNodes, unless 0, gives each queue a waiting job of so many whole nodes, ahead of its small jobs.
	gangNodes int
	// queueArguments stand in each queue's block.
	queueArguments string
	// idleNodes adds so many nodes that every job's require rules out.
	idleNodes int
	// hasNoGPUs has the jobs ask for an eighth of a node's memory instead.
	hasNoGPUs bool
}

// cancels is how many running jobs are cancelled, one after another.
const cancels = 200

func (c backlog) workload(b *testing.B, v variety) workload {
	var text strings.Builder
	text.WriteString("cluster { reserve_after = \"1s\" }\n")
	for index := range c.queues {
		fmt.Fprintf(&text, "queue \"team-%d\" {\n%s\n}\n", index, c.queueArguments)
	}
	w := workload{spec: loadSpec(b, text.String()), nodes: fleetOf(b, c.nodes+c.idleNodes, 8)}
	for index := range c.nodes {
		w.nodes[index].Attributes["model"] = "wanted"
	}
	wanted := schema.Condition{Operator: schema.Equal, Attribute: "model", Operands: []schema.Operand{{Kind: schema.TextOperand, Text: "wanted"}}}
	small := func(index int, job *schema.JobSpec) {
		job.Queue, job.Resources = schema.QueueName(fmt.Sprint("team-", index%c.queues)), amount(4, 32, 1)
		job.User = schema.UserName(fmt.Sprint("user-", index/c.queues%3))
		if c.hasNoGPUs {
			job.Resources = amount(4, 64, 0)
		}
		if c.idleNodes > 0 {
			job.Constraints = []schema.Placement{{Require: &wanted}}
		}
	}
	w.running = jobsOf(8*c.nodes, func(index int, job *schema.JobSpec) {
		small(index, job)
		// With this, holds weigh the waiting jobs' time limits. All are too long to backfill.
		job.TimeLimit = schema.Duration(15 * time.Minute)
	})
	w.arriving = v.applyTo(jobsOf(c.waiting, small))
	if c.gangNodes > 0 {
		gangs := jobsOf(c.queues, func(index int, job *schema.JobSpec) {
			small(index, job)
			job.Replicas = c.gangNodes
			for resource := range job.Resources {
				job.Resources[resource] *= 8
			}
		})
		w.arriving = slices.Concat(gangs, w.arriving)
	}
	return w
}

// cancel is the trial that cancels running jobs once holds are due. A cancel is the pass that stops
// a job, and the pass after it has ended. The first ones make the holds.
func (c backlog) cancel(b *testing.B, v variety) func() cost {
	w := c.workload(b, v)
	return func() cost {
		s, now := w.idle(), origin.Add(time.Minute)
		if placed, _ := play(s, w.records(w.running, 1)); placed != len(w.running) {
			b.Fatalf("%d of %d jobs run", placed, len(w.running))
		}
		play(s, w.records(w.arriving, 1+len(w.running)))
		var slowest time.Duration
		took := measure(func() {
			for index := range cancels {
				id, start := schema.JobID(1+index*37%len(w.running)), cpuTime() // Another node and queue each time.
				now = now.Add(time.Second)
				s.Cancel(now, id, "cancelled")
				s.Schedule(now)
				s.Ended(now, schema.AttemptID{Job: id, Number: 1}, schema.Exit{Kind: schema.ExitStopped, At: now})
				s.Schedule(now)
				s.TakeChanges()
				slowest = max(slowest, cpuTime()-start)
			}
		})
		if c.gangNodes > 0 && !slices.ContainsFunc(s.Jobs(), func(job *schema.Job) bool { return job.Reservation == schema.Hold }) {
			b.Fatal("no job has a hold")
		}
		return cost{cpu: took.cpu / cancels, slowest: slowest}
	}
}

// BenchmarkVariedCancel has gangs that together want twice the cluster.
// Its 500 nodes are full of 1-GPU jobs. Each of 20 queues has a waiting gang of 50 nodes, 2,000 small jobs wait too, and all are due a hold.
// A cancel is the pass that stops a running job, and the pass after its exit. The figure is the mean of the first 200, which make the holds.
func BenchmarkVariedCancel(b *testing.B) {
	fewNodes := compare(b, "nodes=50", backlog{nodes: 50, queues: 20, waiting: 2000, gangNodes: 5}.cancel, bothEnds, nil)
	fewJobs := compare(b, "jobs=200", backlog{nodes: 500, queues: 20, waiting: 200, gangNodes: 50}.cancel, bothEnds, nil)
	compare(b, "full", backlog{nodes: 500, queues: 20, waiting: 2000, gangNodes: 50}.cancel, eachVariety,
		map[string]timings{"times-50-nodes": fewNodes, "times-200-jobs": fewJobs})
}

// BenchmarkVariedQueues has small jobs alone, and then more queues that are due a hold than there are nodes to hold.
// It is BenchmarkVariedCancel with 100 nodes, 1,000 queues and no gangs.
func BenchmarkVariedQueues(b *testing.B) {
	for gangNodes, name := range []string{"small", "whole-nodes"} {
		few := compare(b, name+"/queues=100", backlog{nodes: 100, queues: 100, waiting: 2000, gangNodes: gangNodes}.cancel, bothEnds, nil)
		compare(b, name+"/queues=1000", backlog{nodes: 100, queues: 1000, waiting: 2000, gangNodes: gangNodes}.cancel, eachVariety,
			map[string]timings{"times-100-queues": few})
	}
}

// BenchmarkVariedStranded has a free GPU on each node, and no waiting job that fits beside what runs there.
// Some lack CPU and the rest memory, so the least of both does fit. Each asks for less than the one before.
func BenchmarkVariedStranded(b *testing.B) {
	stranded := func(waiting int) trial {
		return func(b *testing.B, v variety) func() cost {
			w := workload{spec: loadSpec(b, "cluster {}"), nodes: fleetOf(b, 200, 8)}
			jobs := jobsOf(200+waiting, func(index int, job *schema.JobSpec) {
				switch {
				case index < 200:
					job.Resources = amount(40, 256, 7)
				case index < 203:
					job.Resources = amount(48, 1, 1)
				default:
					job.Resources = amount(1, 400, 1)
					if v.name != alike.name {
						job.Resources[schema.Memory] -= schema.Quantity(index) << 20
					}
				}
			})
			s, now := w.idle(), origin.Add(time.Hour)
			play(s, w.records(jobs, 1))
			small := jobsOf(1, func(_ int, job *schema.JobSpec) { job.Resources = amount(1, 1, 0) })
			id := len(jobs)
			return func() cost {
				return cost{cpu: measure(func() {
					for range cancels {
						id++
						s.Submit(w.records(small, id)[0])
						s.Schedule(now)
						s.Ended(now, schema.AttemptID{Job: schema.JobID(id), Number: 1}, schema.Exit{Kind: schema.ExitOwn, At: now})
						s.Schedule(now)
						s.TakeChanges()
					}
				}).cpu / cancels}
			}
		}
	}
	few := compare(b, "jobs=2000", stranded(2000), bothEnds, nil)
	compare(b, "jobs=20000", stranded(20_000), bothEnds, map[string]timings{"times-2000-jobs": few})
}

// BenchmarkVariedBacklog has clusters in which it is not the GPUs of all nodes that have run out.
// It is BenchmarkVariedCancel with gangs of 5 and 20,000 waiting jobs.
func BenchmarkVariedBacklog(b *testing.B) {
	full := backlog{nodes: 500, queues: 20, waiting: 20_000, gangNodes: 5}
	otherModel, memory, limits, userLimits := full, full, full, full
	otherModel.idleNodes = 500
	memory.hasNoGPUs = true
	limits.queueArguments = "limit = { gpu = 200 }"
	userLimits.queueArguments = "user_limit = { gpu = 67 }"
	compare(b, "other-model", otherModel.cancel, eachVariety, nil)
	compare(b, "no-GPUs", memory.cancel, eachVariety, nil)
	compare(b, "limits", limits.cancel, eachVariety, nil)
	compare(b, "user-limits", userLimits.cancel, eachVariety, nil)
}
