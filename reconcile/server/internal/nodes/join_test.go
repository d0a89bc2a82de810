package nodes

import (
	"log/slog"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

func TestOnlyAReportFromAfterTheChallengeIsASignOfLife(t *testing.T) {
	const term = 1
	for _, isFresh := range []bool{false, true} {
		stored := store.State{
			Live:  store.Version{Spec: &schema.Spec{Cluster: schema.NewCluster()}},
			Nodes: []store.Node{{Agent: "agent", Instance: "first boot", Node: schema.Node{Name: "n1"}}},
		}
		r := NewRegistry(stored.Nodes, Config{
			Scheduler: scheduler.New(stored.Snapshot()), Round: &round.Round{Now: noon}, Logger: slog.New(slog.DiscardHandler), Scheduling: true,
			Note: func(schema.NodeName, string) {},
		})
		holder, claimant := protocol.Identity{Agent: "agent", Instance: "first boot"}, protocol.Identity{Agent: "agent", Instance: "second boot"}
		orders, _, _ := r.Orders("n1", holder, term, 0)
		challenge, err := r.Claim("n1", claimant)
		if err != nil {
			t.Fatal(err)
		}
		challenge.Start()
		if isFresh {
			orders, _, _ = r.Orders("n1", holder, term, 0)
		}
		if err := r.TakeReport("n1", protocol.Report{Identity: holder, Revision: orders.Revision}, term); err != nil {
			t.Fatal(err)
		}
		if err := r.Decide(challenge, claimant, true); (err != nil) != isFresh {
			t.Errorf("after a report that is fresh (%t), the claimant was told: %v", isFresh, err)
		}
	}
}
