package leader

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

func TestRehearsalsAreBoundedAndLeaveTheLoopFree(t *testing.T) {
	leader, _ := newLeader(t)
	go func() { _ = leader.Run(t.Context()) }()
	readNothing := func(*state) error { return nil }
	playing := make(chan struct{})
	for range maxRehearsals {
		go func() {
			_ = leader.rehearse(t.Context(), readNothing, func(*rehearsal) error {
				playing <- struct{}{}
				<-t.Context().Done()
				return nil
			})
		}()
		<-playing
	}
	if _, err := leader.Status(t.Context()); err != nil {
		t.Errorf("the loop gave %v", err)
	}
	gone, leave := context.WithCancel(t.Context())
	leave()
	err := leader.rehearse(gone, readNothing, func(*rehearsal) error { return nil })
	if refusal, refused := errors.AsType[*api.Error](err); !refused || !strings.Contains(refusal.Message, "busy with other explanations") {
		t.Errorf("one more gave %v", err)
	}
}

func TestForecastThatRunsOutOfTimeSaysSo(t *testing.T) {
	spec, looks := schema.NewSpec(), 0
	job := schema.Job{ID: 1, Spec: spec.CanonicalJob(schema.NewJobSpec())}
	r := rehearsal{outOfTime: func() bool { looks++; return looks > 1 }}
	estimate := r.estimate(job.ID, schema.ReasonResources, func() *scheduler.Scheduler {
		return scheduler.New(schema.Snapshot{Spec: spec, Jobs: []schema.Job{job}})
	})
	if !estimate.At.IsZero() || !strings.Contains(estimate.Message, "more than the 3s") {
		t.Errorf("got %+v", estimate)
	}
}
