package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// maxSpelledHosts bounds the names that the hosts of all pools are expanded to.
const maxSpelledHosts = 50_000

// declaredNodes are the nodes that a configuration names one by one.
type declaredNodes struct {
	// by holds the block that declares each: its own, or else a pool.
	by map[schema.NodeName]schema.Address
	// unexpanded holds the tests of the patterns that did not fit the bound.
	unexpanded map[schema.PoolName][]func(schema.NodeName) bool
}

func declaredIn(spec *schema.Spec) declaredNodes {
	declared := declaredNodes{map[schema.NodeName]schema.Address{}, map[schema.PoolName][]func(schema.NodeName) bool{}}
	left := maxSpelledHosts
	for _, pool := range slices.Sorted(maps.Keys(spec.NodePools)) {
		for _, pattern := range spec.NodePools[pool].Hosts {
			names, fits := pattern.Names(left)
			if !fits {
				matches, _ := pattern.Matcher() // The spec is valid.
				declared.unexpanded[pool] = append(declared.unexpanded[pool], matches)
			}
			left -= len(names)
			for _, name := range names {
				declared.by[name] = addressOf(schema.NodePoolBlock, pool)
			}
		}
	}
	for name := range spec.Nodes {
		declared.by[name] = addressOf(schema.NodeBlock, name)
	}
	return declared
}

// includes reports whether a node that has registered is declared.
func (d declaredNodes) includes(status scheduler.NodeStatus) bool {
	_, spelled := d.by[status.Node.Name]
	return spelled || slices.ContainsFunc(d.unexpanded[status.Pool], func(matches func(schema.NodeName) bool) bool { return matches(status.Node.Name) })
}

func (d declaredNodes) warnings() []api.Warning {
	var tooMany mistake
	for _, pool := range slices.Sorted(maps.Keys(d.unexpanded)) {
		tooMany.add(addressOf(schema.NodePoolBlock, pool), fmt.Sprintf(
			"its hosts take the pools past %d names, so not all of them are checked for missing nodes: narrow the ranges, or write *", maxSpelledHosts), "")
	}
	return tooMany.warnings()
}
