package config

import (
	"strings"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// asIndexes takes a text such as "0-99,120", or a list of numbers and such texts.
func asIndexes(g given) schema.IndexSet {
	if !eval.IsSequence(g.value) {
		indexes, _ := parsed(g, "Invalid indexes", schema.ParseIndexSet)
		return indexes
	}
	indexes, err := schema.ParseIndexSet(strings.Join(listOf(asText[string])(g), ","))
	if !g.body.object.hasFailed(g.path) {
		g.accepts("Invalid indexes", err)
	}
	return indexes
}
