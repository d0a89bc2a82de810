//go:build linux && cgo

package nvidia

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/nvidia/internal/reader"
	"github.com/clusterctl/clusterctl/schema"
)

// Recall keeps the names of whole GPUs, for one that has failed while no agent ran.
func (p *provider) Recall(devices []providers.Device) {
	for _, device := range devices {
		if device.Type != schema.GPU {
			continue
		}
		gpu := reader.GPU{UUID: device.ID, Index: device.Index}
		for _, file := range device.MoreFiles {
			if minor, err := strconv.Atoi(strings.TrimPrefix(file, p.files.path("dev/nvidia"))); err == nil {
				gpu.Minor = &minor
			}
		}
		p.earlier = append(p.earlier, gpu)
	}
}

// nowNameless returns the GPUs that are missing from a survey, where one at their index tells no
// UUID. Any other that is missing may have been taken out of the machine.
func nowNameless(earlier, surveyed []reader.GPU) []reader.GPU {
	return slices.DeleteFunc(slices.Clone(earlier), func(old reader.GPU) bool {
		return slices.ContainsFunc(surveyed, sameGPU(old)) ||
			!slices.ContainsFunc(surveyed, func(now reader.GPU) bool { return now.UUID == "" && now.Index == old.Index })
	})
}

// recall completes a survey's GPUs with those known from earlier ones. A GPU that fails keeps
// its last description, and one that no longer tells its UUID keeps its place.
func recall(known, surveyed []reader.GPU) (gpus []reader.GPU, notes []string) {
	nameless := make(map[int]reader.GPU)
	for _, gpu := range surveyed {
		if gpu.UUID == "" {
			nameless[gpu.Index] = gpu
			continue
		}
		if at := slices.IndexFunc(known, sameGPU(gpu)); at >= 0 && gpu.Fault != "" {
			gpu = withFault(known[at], gpu)
		}
		gpus = append(gpus, gpu)
	}
	var silent []reader.GPU
	for _, old := range known {
		if slices.ContainsFunc(gpus, sameGPU(old)) {
			continue
		}
		now, listed := nameless[old.Index]
		if !listed {
			now = reader.GPU{Index: old.Index, Lost: true, Fault: "the GPU is lost: the driver no longer lists it"}
		}
		delete(nameless, old.Index)
		silent = append(silent, withFault(old, now))
	}
	for _, gpu := range surveyed {
		if _, unclaimed := nameless[gpu.Index]; unclaimed {
			notes = append(notes, fmt.Sprintf("GPU %d is passed over, since it has never told its UUID: %s", gpu.Index, gpu.Fault))
		}
	}
	gpus = addSilent(gpus, silent)
	slices.SortFunc(gpus, func(a, b reader.GPU) int { return cmp.Compare(a.Index, b.Index) })
	return gpus, notes
}

func sameGPU(gpu reader.GPU) func(reader.GPU) bool {
	return func(other reader.GPU) bool { return other.UUID == gpu.UUID }
}

// withFault is the old description of a GPU, with its present fault and without old readings.
func withFault(old, now reader.GPU) reader.GPU {
	old.Index, old.Fault, old.Lost = now.Index, now.Fault, now.Lost
	old.Memory.Used, old.Utilization, old.UncorrectedErrors = nil, nil, now.UncorrectedErrors
	old.Instances = slices.Clone(old.Instances)
	for position := range old.Instances {
		old.Instances[position].Memory.Used = nil
	}
	return old
}

// addSilent adds GPUs whose index or minor number the driver may have given to another since.
func addSilent(gpus, silent []reader.GPU) []reader.GPU {
	for _, gpu := range silent {
		for slices.ContainsFunc(gpus, func(other reader.GPU) bool { return other.Index == gpu.Index }) {
			gpu.Index++
		}
		if gpu.Minor != nil && slices.ContainsFunc(gpus, func(other reader.GPU) bool { return other.Minor != nil && *other.Minor == *gpu.Minor }) {
			gpu.Minor = nil
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}
