package leader

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestRecordsAreCountedWhileTheyAreLive(t *testing.T) {
	leader, _ := newLeader(t)
	go func() { _ = leader.Run(t.Context()) }()
	_, err := visit(t.Context(), leader, submitOne, func(*state) (int, error) { return 0, nil })
	if count := leader.state.copies.records.Load(); err != nil || count != 1 {
		t.Errorf("one waiting job counts as %d: %v", count, err)
	}
	_, err = leader.Cancel(t.Context(), ada, "1")
	if count := leader.state.copies.records.Load(); err != nil || count != 0 {
		t.Errorf("one finished job counts as %d: %v", count, err)
	}
}

func TestLargeClusterIsCopiedForOneRequestAtATime(t *testing.T) {
	leader, _ := newLeader(t)
	leader.state.jobs.liveRecords = 10 * maxCopiedRecords
	leader.state.publish()
	go func() { _ = leader.Run(t.Context()) }()
	empty := func() api.PlanRequest { return api.PlanRequest{Spec: schema.NewSpec()} }
	readNothing := func(*state) error { return nil }
	requests := map[string]func(context.Context) error{
		"plan": func(ctx context.Context) error {
			_, err := leader.Plan(ctx, ada, empty())
			return err
		},
		"apply": func(ctx context.Context) error {
			_, err := leader.Apply(ctx, ada, api.ApplyRequest{PlanRequest: empty(), Basis: api.Basis{ClusterID: leader.state.cluster, Time: time.Now()}})
			return err
		},
		"rehearsal": func(ctx context.Context) error {
			return leader.rehearse(ctx, readNothing, func(*rehearsal) error { return nil })
		},
	}
	for name, request := range requests {
		err := leader.rehearse(t.Context(), readNothing, func(*rehearsal) error {
			brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			return request(brief)
		})
		if err == nil || !strings.Contains(err.Error(), "busy with") {
			t.Errorf("a %s beside another copy gave %v", name, err)
		}
		if err := request(t.Context()); err != nil {
			t.Errorf("a %s alone gave %v", name, err)
		}
	}
}
