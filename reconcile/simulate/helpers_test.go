package simulate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

func must[Value any](value Value, err error) func(testing.TB) Value {
	return func(t testing.TB) Value {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// load reads the texts of a configuration, a fleet and a workload.
func load(t testing.TB, configuration, fleet, workload string) Options {
	t.Helper()
	filename := filepath.Join(t.TempDir(), "main.hcl")
	if err := os.WriteFile(filename, []byte(configuration), 0o644); err != nil {
		t.Fatal(err)
	}
	options := Options{
		Spec:  must(config.Load(filename, config.Options{}))(t),
		Nodes: must(table.ReadFleet("fleet.csv", strings.NewReader(fleet)))(t),
	}
	rows, warnings, err := table.ReadWorkload("jobs.csv", strings.NewReader(workload))
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	for _, row := range rows.Jobs {
		options.Jobs = append(options.Jobs, Job(row))
	}
	return options
}

// runChecked holds the invariants after one pass in every so many, and after one in as many of
// those that stop a task, which are rarer.
func runChecked(t *testing.T, options Options, every int) *Report {
	t.Helper()
	s := must(newSimulation(options))(t)
	passes := map[bool]int{}
	s.afterPass = func(live *scheduler.Scheduler, events []scheduler.Event) {
		stops := slices.ContainsFunc(events, func(event scheduler.Event) bool { return event.Kind == scheduler.StopAsked })
		if passes[stops]++; passes[stops]%every != 0 {
			return
		}
		happened := func(kind scheduler.EventKind) func(schema.AttemptID) bool {
			return func(id schema.AttemptID) bool {
				return slices.ContainsFunc(events, func(event scheduler.Event) bool { return event.Kind == kind && event.Attempt == id })
			}
		}
		scope := invariant.Scope{IsNew: happened(scheduler.Placed), IsNewlyStopped: happened(scheduler.StopAsked), Settled: true}
		if err := invariant.Check(live.Snapshot(), scope); err != nil {
			t.Fatalf("at %v s: %v", secondsBetween(s.origin, s.now), err)
		}
	}
	report := must(s.run(t.Context()))(t)
	if passes[false] < every {
		t.Fatal("no pass was checked")
	}
	return report
}
