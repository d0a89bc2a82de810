package render

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestAWorkloadHasAColumnForEachArgumentThatIsNotPrivate(t *testing.T) {
	elsewhere := []string{
		"resources",               // Each resource has a column of its own.
		"restart", "max_restarts", // A duration covers all attempts.
		"can_submit",          // What its tasks submitted has rows of its own.
		"stop_signal", "warn", // A simulation runs no process.
		"on_lost", // A simulation loses no node.
	}
	columns := slices.Concat(workloadColumns, rareWorkloadColumns)
	for field := range reflect.TypeFor[schema.JobSpec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		hasColumn := slices.Contains(columns, name) || slices.Contains(columns, name+"s") // A nested block's is in the plural.
		if isExported := !schema.TraitsOf(name).Has(schema.Private) && !slices.Contains(elsewhere, name); hasColumn != isExported {
			t.Errorf("%s has a column: %t", name, hasColumn)
		}
	}
}
