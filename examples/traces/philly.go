package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/schema"
)

// The trace has no fleet. It asks for about 1,100 GPUs on average, so its tenants contend for these.
const phillyNodes, phillyNodeGPUs = 136, 8

// philly gives each tenant a queue with an equal guarantee, and makes a job above one node a gang.
func philly(path string, timeLimits bool) (scenario, error) {
	tenants := map[string]bool{}
	jobs, err := readTable(path, func(r *row) []string {
		gpus, duration, limit := r.number("num_gpu"), fmt.Sprint(r.number("duration"), "m"), ""
		if tenants[r.name("user")] = true; timeLimits {
			limit = duration
		}
		replicas := max((gpus+phillyNodeGPUs-1)/phillyNodeGPUs, 1)
		return []string{
			r.text("job_id"), r.text("user"), fmt.Sprint(r.number("submit_time"), "m"), duration,
			strconv.Itoa(replicas), strconv.Itoa(min(gpus, phillyNodeGPUs)), limit,
		}
	})
	s := scenario{
		fleet: [][]string{{"name", "cpu", "memory", "gpu", "gpu_groups"}},
		jobs:  append([][]string{{"name", "queue", "submit", "duration", "replicas", "gpu", "time_limit"}}, jobs...),
	}
	for _, tenant := range slices.Sorted(maps.Keys(tenants)) {
		s.configuration += fmt.Sprintf("queue %s { guarantee = { gpu = %d } }\n", schema.Quote(tenant), phillyNodes*phillyNodeGPUs/len(tenants))
	}
	for index := range phillyNodes {
		s.fleet = append(s.fleet, []string{fmt.Sprintf("node-%03d", index), "64", "512GiB", strconv.Itoa(phillyNodeGPUs), "0-3 4-7"})
	}
	return s, err
}
