package view

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// CheckNames tells a mistyped queue or node from one with no jobs. It is for a filter that has
// matched nothing, since finished jobs may name what has been removed.
func (r *Reader) CheckNames(filter api.JobFilter) error {
	if filter.Queue != "" && len(r.Live.Spec.Lineage(filter.Queue)) == 0 {
		return api.Errorf(api.NotFound, "there is no queue %.300q", filter.Queue)
	}
	if filter.Node != "" && r.Nodes.Get(filter.Node) == nil {
		return api.Errorf(api.NotFound, "there is no node %.300q", filter.Node)
	}
	return nil
}
