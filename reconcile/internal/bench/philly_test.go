//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

const phillyTrace = "chronus_trace_job_Philly_SLO.csv"

// philly returns the replay as examples/traces writes it.
func philly(b *testing.B, timeLimits bool) simulate.Options {
	folder := b.TempDir()
	must(output(exec.Command(converter(b), "philly", fmt.Sprint("-time-limits=", timeLimits), trace(b, phillyTrace), folder)))(b)
	w := readScenario(b, folder)
	options := simulate.Options{Spec: w.spec, Nodes: w.nodes}
	for _, job := range w.arriving {
		options.Jobs = append(options.Jobs, simulate.Job(job))
	}
	return options
}

func replay(b *testing.B, options simulate.Options) *simulate.Report {
	result := must(simulate.Run(b.Context(), options))(b)
	if all := len(options.Jobs); result.Jobs != (simulate.JobCounts{Submitted: all, Finished: all}) {
		b.Fatalf("not every job ran to its end: %+v", result.Jobs)
	}
	return result
}

// BenchmarkVariedPhilly gives the jobs with GPUs 64 different requests.
func BenchmarkVariedPhilly(b *testing.B) {
	trace(b, phillyTrace)
	compare(b, "requests=64", func(b *testing.B, v variety) func() cost {
		options := philly(b, false)
		for index := range options.Jobs {
			job := &options.Jobs[index]
			if job.Spec.Resources[schema.GPU] == 0 {
				continue // Any number of these fit on a node, so their memory or CPU could run out.
			}
			v.change(index%64, &job.Spec)
			if job.Spec.TimeLimit > 0 {
				job.Spec.TimeLimit += *job.Duration // No job is cut short.
			}
		}
		return func() cost { return measure(func() { replay(b, options) }) }
	}, eachVariety, nil)
}

// BenchmarkPhillyWaits judges the policy, and not its speed: each run gives the same figures. The runs
// that leave out one job in a thousand show how much of them is chance.
func BenchmarkPhillyWaits(b *testing.B) {
	for _, timeLimits := range []bool{false, true} {
		for thinned := range 4 {
			b.Run(fmt.Sprintf("time-limits=%t/thinned=%d", timeLimits, thinned), func(b *testing.B) {
				trace(b, phillyTrace)
				options := philly(b, timeLimits)
				all := options.Jobs
				options.Jobs = nil
				for index, job := range all {
					if thinned == 0 || index%997 != thinned {
						options.Jobs = append(options.Jobs, job)
					}
				}
				report(b, bounded(b, func() map[string]float64 { return policyFigures(b, options) }))
			})
		}
	}
}

// allocatedWhileJobsArrive leaves out the days at the end in which only the longest jobs still run.
func allocatedWhileJobsArrive(b *testing.B, options simulate.Options) float64 {
	last := slices.MaxFunc(options.Jobs, func(x, y simulate.Job) int { return cmp.Compare(x.Submit, y.Submit) })
	options.Until = &last.Submit
	return must(simulate.Run(b.Context(), options))(b).GPUAllocationMean
}

// policyFigures has the waits of each job size, from arrival to first start, and what became of the GPUs.
func policyFigures(b *testing.B, options simulate.Options) map[string]float64 {
	busy := allocatedWhileJobsArrive(b, options)
	unstarted := map[string]simulate.Job{}
	for _, job := range options.Jobs {
		unstarted[string(job.Name)] = job
	}
	hoursByGPUs := map[int][]float64{}
	options.Event = func(event simulate.Event) error {
		if job, waits := unstarted[event.Job]; waits && event.Kind == simulate.Start {
			delete(unstarted, event.Job)
			gpus := job.Spec.Replicas * int(job.Spec.Resources[schema.GPU]/schema.Whole)
			hoursByGPUs[gpus] = append(hoursByGPUs[gpus], (event.Time-job.Submit.After(origin).Sub(origin).Seconds())/3600)
		}
		return nil
	}
	result := replay(b, options)
	if len(unstarted) > 0 {
		b.Fatalf("no start was seen for %d jobs", len(unstarted))
	}
	figures := map[string]float64{"%-allocated": 100 * result.GPUAllocationMean, "days": result.EndTime / 86400, "evictions": float64(result.Evictions)}
	figures["%-allocated-while-arriving"] = 100 * busy
	for _, queue := range result.Queues {
		figures["GPU-hours"] += queue.GPUHours
		figures["GPU-hours-lost"] += queue.GPUHoursLost
	}
	for _, gpus := range []int{1, 2, 4, 8, 16, 32} {
		hours := hoursByGPUs[gpus]
		slices.Sort(hours)
		figures[fmt.Sprintf("h-%02d-GPUs-p50", gpus)] = hours[len(hours)/2]
		figures[fmt.Sprintf("h-%02d-GPUs-p90", gpus)] = hours[len(hours)*9/10]
	}
	return figures
}
