// Package layout says how a configuration uses a node: its pool, its attributes and its settings.
package layout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// Layout is a configuration's pools, ready to match nodes.
type Layout struct {
	spec *schema.Spec
	// named indexes the hosts that are plain names, of which there can be thousands.
	named map[schema.NodeName][]schema.PoolName
	// pools holds those that claim nodes in another way too.
	pools []pool
	// gpuTypes is empty in a cluster that declares none.
	gpuTypes []schema.GPUTypeName
}

type pool struct {
	name      schema.PoolName
	patterns  []func(schema.NodeName) bool
	match     *schema.Condition
	takesRest bool
}

// Use is what a configuration says about one node.
type Use struct {
	// Pool is empty if no pool claims the node, or if the Rivals claim it equally.
	Pool   schema.PoolName
	Rivals []schema.PoolName
	// Partition is Pool if that is a partition, and else empty.
	Partition  schema.PoolName
	Attributes schema.Attributes
	Drain      bool
	// GPUType is empty for a node without GPUs, and in a cluster that declares no type.
	GPUType   schema.GPUTypeName
	GPUPolicy schema.GPUPolicy
	// FreePorts is where free ports come from, and FixedPorts which a job may name.
	FreePorts, FixedPorts schema.PortSet

	pool, node schema.NodeSettings
}

var (
	defaultGPUPolicy  = schema.NewGPUPolicy()
	defaultFreePorts  = schema.PortSet{{First: 20000, Last: 32767}}
	defaultFixedPorts = schema.PortSet{{First: 1024, Last: schema.MaxPort}}
)

// New prepares a valid configuration's pools.
func New(spec *schema.Spec) *Layout {
	layout := &Layout{spec: spec, named: make(map[schema.NodeName][]schema.PoolName), gpuTypes: spec.GPUTypeNames()}
	for _, name := range slices.Sorted(maps.Keys(spec.NodePools)) {
		declared := spec.NodePools[name]
		prepared := pool{name: name, match: declared.Match, takesRest: declared.Match == nil && len(declared.Hosts) == 0}
		for _, host := range declared.Hosts {
			if !strings.ContainsAny(string(host), "[*") {
				layout.named[schema.NodeName(host)] = append(layout.named[schema.NodeName(host)], name)
			} else if matches, err := host.Matcher(); err == nil {
				prepared.patterns = append(prepared.patterns, matches)
			}
		}
		if prepared.patterns != nil || prepared.match != nil || prepared.takesRest {
			layout.pools = append(layout.pools, prepared)
		}
	}
	return layout
}

// Use resolves the configuration for a node.
func (l *Layout) Use(node *schema.Node) Use {
	use := Use{node: l.spec.Nodes[node.Name], GPUPolicy: defaultGPUPolicy, FreePorts: defaultFreePorts, FixedPorts: defaultFixedPorts}
	use.Attributes = attributes(node, use.node.Attributes)
	switch claimants := l.claimants(node.Name, use.Attributes); len(claimants) {
	case 0:
	case 1:
		use.Pool = claimants[0]
		declared := l.spec.NodePools[use.Pool]
		if declared.Partition {
			use.Partition = use.Pool
		}
		use.pool = declared.NodeSettings
		use.Attributes = attributes(node, use.pool.Attributes, use.node.Attributes)
		use.Attributes[schema.PoolAttribute] = string(use.Pool)
	default:
		use.Rivals = claimants
	}
	l.setGPUType(node, &use)
	if drain := cmp.Or(use.node.Drain, use.pool.Drain); drain != nil {
		use.Drain = *drain
	}
	use.Drain = use.Drain || node.Drain != nil
	if policy, named := l.spec.GPUPolicies[cmp.Or(use.node.GPUPolicy, use.pool.GPUPolicy)]; named {
		use.GPUPolicy = policy
	}
	if ports, named := l.spec.PortRanges[cmp.Or(use.node.PortRange, use.pool.PortRange)]; named {
		use.FreePorts = ports.Ports.Without(ports.Exclude)
		use.FixedPorts = use.FreePorts
	}
	return use
}

// setGPUType gives a node with GPUs the first type that it matches, also as an attribute.
func (l *Layout) setGPUType(node *schema.Node, use *Use) {
	if l.gpuTypes == nil {
		return
	}
	delete(use.Attributes, schema.GPUTypeAttribute)
	if !slices.ContainsFunc(node.Devices, func(device schema.Device) bool { return device.Type == schema.GPU }) {
		return
	}
	first := slices.IndexFunc(l.gpuTypes, func(name schema.GPUTypeName) bool {
		return name == schema.OtherGPUs || l.spec.GPUTypes[name].Match.Holds(use.Attributes)
	})
	use.GPUType = l.gpuTypes[first]
	use.Attributes[schema.GPUTypeAttribute] = string(use.GPUType)
}

// attributes lays the declared attributes over the node's own. A node cannot choose its
// name, its pool or whether it is simulated by reporting them.
func attributes(node *schema.Node, declared ...schema.Attributes) schema.Attributes {
	merged := make(schema.Attributes, len(node.Attributes)+3)
	maps.Copy(merged, node.Attributes)
	for _, layer := range declared {
		maps.Copy(merged, layer)
	}
	merged[schema.NameAttribute] = string(node.Name)
	delete(merged, schema.PoolAttribute)
	delete(merged, schema.SimulatedAttribute)
	if node.Simulated {
		merged[schema.SimulatedAttribute] = "true"
	}
	return merged
}

// claimants returns the pools with the strongest claim: by hosts, else by match, else as the rest.
func (l *Layout) claimants(name schema.NodeName, attributes schema.Attributes) []schema.PoolName {
	var byMatch, asRest []schema.PoolName
	byHosts := slices.Clone(l.named[name])
	for _, pool := range l.pools {
		switch {
		case slices.ContainsFunc(pool.patterns, func(matches func(schema.NodeName) bool) bool { return matches(name) }):
			byHosts = append(byHosts, pool.name)
		case pool.match != nil && pool.match.Holds(attributes):
			byMatch = append(byMatch, pool.name)
		case pool.takesRest:
			asRest = append(asRest, pool.name)
		}
	}
	switch {
	case byHosts != nil:
		slices.Sort(byHosts)
		return slices.Compact(byHosts)
	case byMatch != nil:
		return byMatch
	default:
		return asRest
	}
}

// Expect returns the least that the node should have.
func (u *Use) Expect() schema.Amount {
	expect := make(schema.Amount)
	maps.Copy(expect, u.pool.Expect)
	maps.Copy(expect, u.node.Expect)
	return expect
}

// Offer returns how much of a resource a node that has so much of it offers.
func (u *Use) Offer(resource schema.Resource, has schema.Quantity) schema.Quantity {
	reserved, _ := overridden(u.node.Reserved, u.pool.Reserved, resource)
	offer := max(has-reserved.Of(has), 0)
	if limit, limited := overridden(u.node.Limit, u.pool.Limit, resource); limited {
		offer = min(offer, limit.Of(has))
	}
	return offer
}

func overridden(node, pool schema.Budget, resource schema.Resource) (schema.Portion, bool) {
	if portion, named := node.Portion(resource); named {
		return portion, true
	}
	return pool.Portion(resource)
}
