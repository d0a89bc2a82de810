//go:build linux

package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/simulate"
)

// trace returns the path of a public trace, and skips the benchmark if it is absent.
func trace(b *testing.B, name string) string {
	path := "../../../../shared/data/traces/" + name
	if _, err := os.Stat(path); err != nil {
		b.Skipf("needs the public traces beside the checkout: %v", err)
	}
	return path
}

// packingScenario returns a folder that examples/traces has written.
func packingScenario(b *testing.B, pods, favour string, seed int) string {
	podList, folder := trace(b, "openb_pod_list_"+pods+".csv"), b.TempDir()
	must(output(exec.Command(converter(b), "alibaba", "-packing", fmt.Sprint(seed), "-favour", favour,
		trace(b, "openb_node_list_gpu_node.csv"), podList, folder)))(b)
	return folder
}

func readScenario(b *testing.B, folder string) workload {
	open := func(name string) *bytes.Reader {
		return bytes.NewReader(must(os.ReadFile(filepath.Join(folder, name)))(b))
	}
	jobs, _, err := table.ReadWorkload("jobs.csv", open("jobs.csv"))
	check(b, err)
	return workload{
		spec: must(config.Load(folder, config.Options{}))(b), nodes: must(table.ReadFleet("fleet.csv", open("fleet.csv")))(b), arriving: jobs.Jobs,
	}
}

// BenchmarkPacking gives the percentage of GPU capacity that is allocated in the end.
func BenchmarkPacking(b *testing.B) {
	const seeds = 10
	for _, mix := range []struct{ pods, favour string }{
		{"default", ""}, {"gpuspec33", ""}, {"default", "fractions"}, {"default", "multi-gpu"}, {"default", "cpu-only"},
	} {
		b.Run(cmp.Or(mix.favour, mix.pods), func(b *testing.B) {
			means := map[string]float64{}
			for seed := 1; seed <= seeds; seed++ {
				folder := packingScenario(b, mix.pods, mix.favour, seed)
				command := exec.Command(clusterctl(b), "simulate", "--nodes", "fleet.csv", "--jobs", "jobs.csv", "--json")
				command.Dir = folder
				var result simulate.Report
				check(b, json.Unmarshal(must(output(command))(b), &result))
				ours, theirs := result.GPUAllocation, packByFGD(readScenario(b, folder))
				means["%-clusterctl"] += 100 * ours / seeds
				means["%-FGD"] += 100 * theirs / seeds
				if ours > theirs {
					means["seeds-won"]++
				}
			}
			report(b, means)
		})
	}
}
