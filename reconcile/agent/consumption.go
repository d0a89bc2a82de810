//go:build linux

package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// tallyFile is in an attempt's directory, so that the next run of the agent goes on from it.
const tallyFile = "tally.json"

// tally sums up the samples of an attempt.
type tally struct {
	PeakMemory    schema.Quantity  `json:"peak_memory"`
	PeakGPUMemory *schema.Quantity `json:"peak_gpu_memory,omitempty"`
	// GPUUtilization is the sum of so many GPUReadings.
	GPUUtilization float64 `json:"gpu_utilization"`
	GPUReadings    int     `json:"gpu_readings"`
}

// addGPUs counts the readings of an allocation's GPUs and MIG instances.
func (t *tally) addGPUs(room *schema.Allocation, readings []protocol.DeviceUsage) {
	for _, reading := range readings {
		isGPU := reading.Type == schema.GPU && slices.ContainsFunc(room.GPUs, func(gpu schema.GPUSlot) bool { return gpu.ID == reading.ID })
		isInstance := reading.Type.IsMIG() && slices.Contains(room.Devices[reading.Type], reading.ID)
		if !isGPU && !isInstance {
			continue
		}
		if used := reading.MemoryUsed; used != nil && (t.PeakGPUMemory == nil || *used > *t.PeakGPUMemory) {
			t.PeakGPUMemory = used
		}
		if reading.Utilization != nil {
			t.GPUUtilization += *reading.Utilization
			t.GPUReadings++
		}
	}
}

// tallySoFar is empty for an attempt that was never sampled.
func (t *attempt) tallySoFar() (sum tally) {
	if latest := t.tally.Load(); latest != nil {
		return *latest
	}
	if content, err := os.ReadFile(filepath.Join(t.dir, tallyFile)); err != nil || json.Unmarshal(content, &sum) != nil {
		return tally{}
	}
	return sum
}

// keepTally writes in place, which also works on a full disk. If it fails, only a restart loses samples.
func (t *attempt) keepTally(sum tally) {
	t.tally.Store(&sum)
	content, _ := json.Marshal(sum) // Finite numbers always encode.
	if file, err := os.OpenFile(filepath.Join(t.dir, tallyFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = fmt.Fprintf(file, "%-256s", content)
		_ = file.Close()
	}
}

// consumption joins the agent's samples of an ended attempt with what its supervisor has counted.
func (t tally) consumption(record supervisor.Record) schema.Consumption {
	used := schema.Consumption{PeakGPUMemory: t.PeakGPUMemory}
	peak := t.PeakMemory
	if counted := record.Used; counted != nil {
		used.CPUSeconds = new(counted.CPUTime.Seconds())
		peak = max(peak, schema.Quantity(counted.LargestProcess))
	}
	if peak > 0 {
		used.PeakMemory = &peak
	}
	if t.GPUReadings > 0 {
		used.GPUUtilization = new(t.GPUUtilization / float64(t.GPUReadings))
	}
	return used
}
