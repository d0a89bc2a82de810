//go:build linux

package agent

import (
	"encoding/json"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func TestATallyCountsOnlyKnownReadingsOfItsOwnGPUsAndOutlivesTheAgent(t *testing.T) {
	dir := t.TempDir()
	expectUsed := func(want string) {
		t.Helper()
		restarted := &attempt{dir: dir}
		if got, err := json.Marshal(restarted.tallySoFar().consumption(supervisor.Record{})); string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	sample := func(readings ...protocol.DeviceUsage) {
		restarted := &attempt{dir: dir}
		sum := restarted.tallySoFar()
		sum.addGPUs(&schema.Allocation{GPUs: []schema.GPUSlot{{ID: "a"}, {ID: "b"}}}, readings)
		restarted.keepTally(sum)
	}
	reading := func(id schema.DeviceID, memory schema.Quantity, utilization float64) protocol.DeviceUsage {
		return protocol.DeviceUsage{Type: schema.GPU, ID: id, MemoryUsed: &memory, Utilization: &utilization}
	}
	expectUsed(`{}`)
	sample(protocol.DeviceUsage{Type: schema.GPU, ID: "a"}, reading("another's", 900, 1))
	expectUsed(`{}`)
	sample(reading("a", 0, 0), reading("b", 0, 0))
	expectUsed(`{"gpu_utilization":0,"peak_gpu_memory":0}`)
	sample(reading("a", 70, 1), reading("b", 50, 0.5))
	expectUsed(`{"gpu_utilization":0.375,"peak_gpu_memory":70}`)
}
