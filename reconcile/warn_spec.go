package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// The warnings here follow from the configuration alone.

// ephemeralRange is Linux's default for net.ipv4.ip_local_port_range.
var ephemeralRange = schema.PortSpan{First: 32768, Last: 60999}

func ephemeralPorts(spec *schema.Spec) []api.Warning {
	var overlapping mistake
	for _, name := range slices.Sorted(maps.Keys(spec.PortRanges)) {
		ports := spec.PortRanges[name].Ports.Without(spec.PortRanges[name].Exclude)
		if overlap := listed(ports.Without(ports.Without(schema.PortSet{ephemeralRange})).Texts()); overlap != "" {
			overlapping.add(addressOf(schema.PortRangeBlock, name), fmt.Sprintf(
				"it overlaps the kernel's default ephemeral range %s in %s, where an outgoing connection can take a task's port", ephemeralRange, overlap), overlap)
		}
	}
	return overlapping.warnings()
}

// unboundedQueues finds the queues that could take the whole cluster and never give any back.
func unboundedQueues(spec *schema.Spec) []api.Warning {
	var unbounded mistake
	for _, name := range slices.Sorted(maps.Keys(spec.Queues)) {
		if queue := spec.Queues[name]; !queue.Preemptible && queue.Limit.IsZero() && queue.TotalLimit.IsZero() {
			unbounded.add(addressOf(schema.QueueBlock, name), "it is not preemptible and has no limit, so it can keep other queues from their guarantees", "")
		}
	}
	return unbounded.warnings()
}

// emptyPercentages finds the guarantees that are a percentage of nothing.
func emptyPercentages(spec *schema.Spec) []api.Warning {
	resources := append([]schema.Resource{schema.CPU, schema.Memory, schema.GPU}, slices.Sorted(maps.Keys(spec.DeviceTypes))...)
	var empty mistake
	for _, name := range slices.Sorted(maps.Keys(spec.Queues)) {
		for _, pool := range append([]schema.PoolName{""}, slices.Sorted(maps.Keys(spec.Queues[name].Partitions))...) {
			chain := guaranteesOf(spec, name, pool)
			lacking := chain.percentagesOfNothing(resources)
			if len(lacking) == 0 {
				continue
			}
			what, where, detail := "no "+listed(lacking), "", ""
			if chain[0].budget.All != nil {
				what = "nothing"
			}
			if pool != "" {
				where, detail = " in the partition "+string(pool), "partition "+string(pool)
			}
			empty.add(addressOf(schema.QueueBlock, name), fmt.Sprintf(
				"its guarantee%s is a percentage of that of queue.%s, which is guaranteed %s", where, chain[1].queue, what), detail)
		}
	}
	return empty.warnings()
}

// guaranteeChain is a queue's guarantee in one capacity, then each that the one before is a part of.
type guaranteeChain []queueGuarantee

type queueGuarantee struct {
	queue  schema.QueueName
	budget schema.Budget
}

func guaranteesOf(spec *schema.Spec, name schema.QueueName, pool schema.PoolName) (chain guaranteeChain) {
	for ; name != ""; name = spec.Queues[name].Parent {
		if pool == "" {
			chain = append(chain, queueGuarantee{name, spec.Queues[name].Guarantee})
		} else if partition, named := spec.Queues[name].Partitions[pool]; named {
			chain = append(chain, queueGuarantee{name, partition.Guarantee})
		}
	}
	return chain
}

// percentagesOfNothing lets a percentage of everything pass if it yields any one resource.
func (c guaranteeChain) percentagesOfNothing(resources []schema.Resource) (lacking []schema.Resource) {
	for _, resource := range resources {
		switch portion, _ := c[0].budget.Portion(resource); {
		case portion.Percent == 0:
		case !c[1:].yields(resource):
			lacking = append(lacking, resource)
		case c[0].budget.All != nil:
			return nil
		}
	}
	return lacking
}

// yields reports whether the first of the chain gets some of a resource that the cluster has.
func (c guaranteeChain) yields(resource schema.Resource) bool {
	for _, guarantee := range c {
		if portion, _ := guarantee.budget.Portion(resource); portion.Percent == 0 {
			return portion.Quantity > 0
		}
	}
	return true
}

// idleMoves finds the moved blocks that move nothing, since their queue still takes jobs.
func idleMoves(spec *schema.Spec) []api.Warning {
	leaves := setOf(spec.Leaves())
	var idle mistake
	for _, block := range spec.Moved {
		if leaves[block.From] {
			idle.add(addressOf(schema.MovedBlock, block.From), fmt.Sprintf(
				"queue.%s is still a leaf, so its jobs stay there and none goes to queue.%s", block.From, block.To), "")
		}
	}
	return idle.warnings()
}
