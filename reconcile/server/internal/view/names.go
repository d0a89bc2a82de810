package view

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Names returns the first names of a kind that start with a prefix.
func (m Model) Names(ctx context.Context, kind api.NameKind, prefix string) ([]string, error) {
	names, err := read(ctx, m, func(r *Reader) ([]string, error) {
		switch spec := r.Live.Spec; kind {
		case api.JobNames, api.LiveJobNames:
			return startingWith(prefix, slices.Values(r.jobLabels(kind == api.JobNames, prefix != ""))), nil
		case api.QueueNames:
			return startingWith(prefix, maps.Keys(spec.EffectiveQueues())), nil
		case api.LeafQueueNames:
			return startingWith(prefix, slices.Values(spec.Leaves())), nil
		case api.NodeNames:
			return startingWith(prefix, r.Nodes.Names()), nil
		case api.PoolNames:
			return startingWith(prefix, maps.Keys(spec.NodePools)), nil
		case api.PlacementNames:
			return startingWith(prefix, maps.Keys(spec.Placements)), nil
		case api.GPUTypeNames:
			return startingWith(prefix, maps.Keys(spec.GPUTypes)), nil
		case api.OutputNames:
			return startingWith(prefix, maps.Keys(spec.Outputs)), nil
		default:
			return nil, api.Errorf(api.NotFound, "there are no names of the kind %.40q", kind)
		}
	})
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), api.MaxNames)], err
}

// jobLabels may repeat itself.
func (r *Reader) jobLabels(withFinished, withEveryID bool) (labels []string) {
	for _, id := range r.Jobs.IDs(withFinished) {
		labels = append(labels, r.Jobs.Get(id).Label())
		if withEveryID {
			labels = append(labels, id.String())
		}
	}
	return labels
}

func startingWith[Name ~string](prefix string, names iter.Seq[Name]) []string {
	found := []string{}
	for name := range names {
		if strings.HasPrefix(string(name), prefix) {
			found = append(found, string(name))
		}
	}
	return found
}
