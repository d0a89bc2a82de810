package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// gpuTypeWarnings finds the GPUs that have no type, and the types that match no node or one that another has.
func gpuTypeWarnings(trial *trial) (found []api.Warning) {
	names := slices.Sorted(maps.Keys(trial.desired.GPUTypes))
	isUsed, taken := map[schema.GPUTypeName]bool{}, map[schema.GPUTypeName]string{}
	var untyped []schema.NodeName
	models := map[string]bool{}
	for _, status := range trial.nodes() {
		isUsed[status.GPUType] = true
		if status.GPUType == schema.OtherGPUs {
			untyped = append(untyped, status.Node.Name)
			models[schema.Quote(status.Attributes[schema.GPUModelAttribute])] = true
		}
		for _, name := range names {
			if status.GPUType != "" && name > status.GPUType && taken[name] == "" && trial.desired.GPUTypes[name].Match.Holds(status.Attributes) {
				taken[name] = fmt.Sprintf("it matches node %s, which has the type %s, since that is first by name", status.Node.Name, status.GPUType)
			}
		}
	}
	if untyped != nil {
		found = append(found, api.Warning{Address: string(schema.GPUTypeBlock), Message: fmt.Sprintf(
			"the GPUs of %s have no type, and count as %q (gpu_model %s): %s",
			counted(len(untyped), "node"), schema.OtherGPUs.Resource(), listed(slices.Sorted(maps.Keys(models))), listed(untyped))})
	}
	var shadowed, unused mistake
	for _, name := range names {
		if address := addressOf(schema.GPUTypeBlock, name); taken[name] != "" {
			shadowed.add(address, taken[name], "")
		} else if !isUsed[name] {
			unused.add(address, "it matches no node with GPUs", "")
		}
	}
	return slices.Concat(found, shadowed.warnings(), unused.warnings())
}
