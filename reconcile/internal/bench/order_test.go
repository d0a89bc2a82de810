//go:build linux

package bench

import (
	"strconv"
	"testing"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// pipelineShapes say for which job each job but the first waits.
var pipelineShapes = map[string]func(id schema.JobID) schema.JobID{
	"chain":   func(id schema.JobID) schema.JobID { return id - 1 },
	"fan-out": func(schema.JobID) schema.JobID { return 1 },
}

// pipelineOf returns jobs that name each other by their places, from 1.
func pipelineOf(count int, awaited func(schema.JobID) schema.JobID) []table.Job {
	return jobsOf(count, func(index int, spec *schema.JobSpec) {
		spec.Command = []string{"true"}
		if index > 0 {
			spec.DependsOn = []schema.JobRef{schema.JobRef(awaited(schema.JobID(index + 1)).String())}
		}
	})
}

// BenchmarkDependencyGrowth takes 1,000 and 10,000 jobs from their submission to their end, with a first job that succeeds or fails.
func BenchmarkDependencyGrowth(b *testing.B) {
	for shape, awaited := range pipelineShapes {
		for ending, code := range map[string]int{"run": 0, "cancel": 1} {
			b.Run(shape+"/"+ending, func(b *testing.B) {
				reportGrowth(b, playPipeline(b, 1000, awaited, code), playPipeline(b, 10_000, awaited, code))
			})
		}
	}
}

func playPipeline(b *testing.B, count int, awaited func(schema.JobID) schema.JobID, code int) func() cost {
	w := workload{spec: schema.NewSpec(), nodes: fleetOf(b, 4, 0)}
	records := w.records(pipelineOf(count, awaited), 1)
	for index := 1; index < count; index++ {
		records[index].Dependencies = []schema.Dependency{{Requires: schema.AfterSuccess, Job: awaited(records[index].ID)}}
	}
	return func() cost {
		s := w.idle()
		took := measure(func() {
			for _, record := range records {
				s.Submit(record)
			}
			for s.HasWork(origin) {
				s.Schedule(origin)
				_, events := s.TakeChanges()
				for _, event := range events {
					if event.Kind == scheduler.Placed {
						s.Ended(origin, event.Attempt, schema.Exit{Kind: schema.ExitOwn, Code: code, At: origin})
					}
				}
			}
		})
		if left := len(s.Jobs()); left > 0 {
			b.Fatalf("%d jobs have not ended", left)
		}
		return took
	}
}

// BenchmarkDependencyStall cancels the first of 10,000 jobs on a server, and waits for the end of the last.
func BenchmarkDependencyStall(b *testing.B) {
	for shape, awaited := range pipelineShapes {
		b.Run(shape, func(b *testing.B) {
			s := startServerProcess(b, simulatedNodes(b, 1, 8))
			var request api.SubmitRequest
			for index, job := range pipelineOf(10_000, awaited) {
				request.Jobs = append(request.Jobs, api.Submission{Name: schema.JobName(strconv.Itoa(index + 1)), Spec: job.Spec})
			}
			jobs := must(s.Submit(b.Context(), request))(b)
			reportStall(b, s, func() {
				must(s.Cancel(b.Context(), jobs[0].ID))(b)
				last := must(s.Job(b.Context(), client.ByID(jobs[len(jobs)-1].ID)))(b)
				for last.State != schema.JobCancelled {
					last = must(s.JobAfter(b.Context(), last.ID, last.Revision))(b)
				}
			})
		})
	}
}
