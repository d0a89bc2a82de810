package simulate

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The trace asks for about 1,100 GPUs on average, so that queues contend for these.
const phillyJobs, phillyNodes, phillyNodeGPUs = 30_940, 136, 8

// phillyCases says of each replay whether every job has its duration as its time limit.
var phillyCases = map[string]bool{"no_limits": false, "time_limits": true}

// philly returns the trace with a queue for each tenant, and the GPU hours that its jobs need.
func philly(t testing.TB, timeLimits bool) (options Options, gpuHours float64) {
	trace, err := os.ReadFile("../../../shared/data/traces/chronus_trace_job_Philly_SLO.csv")
	if err != nil {
		t.Skipf("needs the public traces beside the checkout: %v", err)
	}
	var configuration, fleet, workload strings.Builder
	tenants := map[string]bool{}
	workload.WriteString("name,queue,submit,duration,replicas,gpu,time_limit\n")
	for _, row := range must(csv.NewReader(strings.NewReader(string(trace))).ReadAll())(t)[1:] {
		name, tenant, gpus, submit, minutes := row[0], row[1], must(strconv.Atoi(row[2]))(t), row[3], must(strconv.Atoi(row[6]))(t)
		replicas, each, limit := max((gpus+phillyNodeGPUs-1)/phillyNodeGPUs, 1), min(gpus, phillyNodeGPUs), ""
		if timeLimits {
			limit = fmt.Sprintf("%dm", minutes)
		}
		fmt.Fprintf(&workload, "%s,%s,%sm,%dm,%d,%d,%s\n", name, tenant, submit, minutes, replicas, each, limit)
		tenants[tenant], gpuHours = true, gpuHours+float64(replicas*each*minutes)/60
	}
	for _, tenant := range slices.Sorted(maps.Keys(tenants)) {
		fmt.Fprintf(&configuration, "queue %q { guarantee = { gpu = %d } }\n", tenant, phillyNodes*phillyNodeGPUs/len(tenants))
	}
	fleet.WriteString("name,cpu,memory,gpu,gpu_groups\n")
	for index := range phillyNodes {
		fmt.Fprintf(&fleet, "node-%03d,64,512GiB,%d,0-3 4-7\n", index, phillyNodeGPUs)
	}
	return load(t, configuration.String(), fleet.String(), workload.String()), gpuHours
}

func TestPhilly(t *testing.T) {
	for name, timeLimits := range phillyCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options, needed := philly(t, timeLimits)
			report := runChecked(t, options, 100)
			if report.Jobs != (JobCounts{Submitted: phillyJobs, Finished: phillyJobs}) || len(report.Queues) != 11 || report.Evictions == 0 {
				t.Errorf("%+v in %d queues, with %d evictions", report.Jobs, len(report.Queues), report.Evictions)
			}
			useful, lost := 0.0, 0.0
			for _, queue := range report.Queues {
				useful, lost = useful+queue.GPUHours-queue.GPUHoursLost, lost+queue.GPUHoursLost
				if queue.WaitP95 == 0 {
					t.Errorf("queue %s hardly waited", queue.Name)
				}
			}
			if math.Abs(useful-needed) > 0.001 {
				t.Errorf("tasks that finished used %v GPU hours, and the trace has %v", useful, needed)
			}
			t.Logf("%.1f days, %d evictions, %.0f of %.0f GPU hours lost, mean allocation %.3f",
				report.EndTime/86400, report.Evictions, lost, useful+lost, report.GPUAllocationMean)
		})
	}
}

func BenchmarkPhilly(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(phillyCases)) {
		b.Run(name, func(b *testing.B) {
			options, _ := philly(b, phillyCases[name])
			for b.Loop() {
				must(Run(b.Context(), options))(b)
			}
			b.ReportMetric(float64(b.N*phillyJobs)/b.Elapsed().Seconds(), "jobs/s")
		})
	}
}
