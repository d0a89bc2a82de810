package nodes

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// maxPatterns bounds the host patterns of one request, since each is tried against every node.
const maxPatterns = 256

// Choose returns the nodes that are named or that a pattern matches, in order and each once.
// A name that is unknown is an error, and so is a pattern that matches no node.
func (r *Registry) Choose(names []schema.NodeName, patterns []schema.HostPattern) ([]schema.NodeName, error) {
	if len(patterns) > maxPatterns {
		return nil, api.Errorf(api.TooLarge, "a request has at most %d host patterns, and this one has %d", maxPatterns, len(patterns))
	}
	for _, name := range names {
		if r.nodes[name] == nil {
			return nil, r.NotFound(name)
		}
	}
	chosen := slices.Clone(names)
	for _, pattern := range patterns {
		matches, err := pattern.Matcher()
		if err != nil {
			return nil, api.Errorf(api.Invalid, "%v", err)
		}
		before := len(chosen)
		for name := range r.nodes {
			if matches(name) {
				chosen = append(chosen, name)
			}
		}
		if len(chosen) == before {
			return nil, api.Errorf(api.NotFound, "no node matches %.300q", pattern)
		}
	}
	if len(chosen) == 0 {
		return nil, errNoNode
	}
	return Distinct(chosen), nil
}
