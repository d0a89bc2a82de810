package mix

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

var builtInAxes = vector.Axes{schema.CPU, schema.Memory, schema.GPU}

type demandKey struct {
	need   [3]schema.Quantity
	filter filter.Key
}

func (k demandKey) compare(other demandKey) int {
	if order := slices.Compare(k.need[:], other.need[:]); order != 0 {
		return order
	}
	return k.filter.Compare(other.filter)
}

func keyOf(demand schema.Demand) demandKey {
	return demandKey{[3]schema.Quantity(builtInAxes.Vector(demand.Resources)), filterOf(demand).Key}
}

// tally adds up the weights of equal requests.
type tally map[demandKey]schema.Demand

// add leaves out requests for no GPU, to which all nodes' idle GPUs are alike.
func (t tally) add(need vector.Vector, f *filter.Filter, weight int64) {
	if need[vector.GPU] == 0 || weight == 0 {
		return
	}
	key := demandKey{need: [3]schema.Quantity(need), filter: filter.Key{Pool: f.Key.Pool}}
	demand := schema.Demand{Pool: f.Key.Pool}
	if len(f.Key.Require) <= maxConditionBytes {
		key.filter.Require = f.Key.Require
		demand.Require = f.Require
	}
	demand.Weight = t[key].Weight + weight
	t[key] = demand
}

func (t tally) commonest() []schema.Demand {
	// It keeps only the first few in order, since there may be as many requests as jobs.
	var keys []demandKey
	var lightest int64
	inOrder := func(a, b demandKey) int {
		return cmp.Or(cmp.Compare(t[b].Weight, t[a].Weight), a.compare(b))
	}
	for key, demand := range t {
		if len(keys) == packing.MaxDemands && cmp.Or(cmp.Compare(lightest, demand.Weight), key.compare(keys[len(keys)-1])) > 0 {
			continue
		}
		position, _ := slices.BinarySearchFunc(keys, key, inOrder)
		keys = slices.Insert(keys, position, key)
		keys = keys[:min(len(keys), packing.MaxDemands)]
		lightest = t[keys[len(keys)-1]].Weight
	}
	demands := make([]schema.Demand, len(keys))
	for index := range demands {
		demands[index] = t[keys[index]]
		demands[index].Resources = builtInAxes.Amount(keys[index].need[:], 0)
	}
	return demands
}
