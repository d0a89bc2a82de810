package server

import "github.com/clusterctl/clusterctl/reconcile/api"

func listNames(c *call) ([]string, error) {
	return c.leader.Names(c.Context(), api.NameKind(c.PathValue("kind")), c.query.Get("prefix"))
}
