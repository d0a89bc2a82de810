package nodes

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

func TestNoNodeIsLostWhileACrowdIsStillComingBack(t *testing.T) {
	for _, test := range []struct{ returning, lostAt int }{{5, 120}, {100, 240}, {365, 360}} {
		// One node comes back each second, and the last never does.
		stored := store.State{Live: store.Version{Spec: &schema.Spec{Cluster: schema.NewCluster()}}}
		for index := range test.returning + 1 {
			stored.Nodes = append(stored.Nodes, store.Node{Agent: "agent", Node: schema.Node{Name: schema.NodeName(fmt.Sprint("n", index))}})
		}
		AwaitReports(stored.Nodes, nil)
		r := NewRegistry(stored.Nodes, Config{
			Scheduler: scheduler.New(stored.Snapshot()), Round: &round.Round{Now: noon}, Logger: slog.New(slog.DiscardHandler), Scheduling: true,
			Note: func(schema.NodeName, string) {},
		})
		dead := r.Get(stored.Nodes[test.returning].Name)
		second := -1
		for !dead.Lost && second < 1000 {
			second++
			r.watch.advance(noon.Add(time.Duration(second)*time.Second), r.lostAfter())
			if second < test.returning {
				if err := r.TakeReport(stored.Nodes[second].Name, protocol.Report{Identity: protocol.Identity{Agent: "agent"}}, 1); err != nil {
					t.Fatal(err)
				}
			}
			r.LoseSilent()
		}
		if second != test.lostAt {
			t.Errorf("behind %d nodes, one was lost after %d s, want %d", test.returning, second, test.lostAt)
		}
	}
}
