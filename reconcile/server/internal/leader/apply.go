package leader

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/receipts"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxMessageBytes = 4096
	// planTime is how long a plan may go on following timers one by one. An apply has
	// longer, so that it gets as far as its plan did even if the server is busier now.
	planTime  = 5 * time.Second
	applyTime = 4 * planTime
)

// Plan says what an apply would change. It works on a copy of the state.
func (l *Leader) Plan(ctx context.Context, caller auth.Caller, request api.PlanRequest) (api.Plan, error) {
	if err := l.plans.Acquire(ctx, 1); err != nil {
		return api.Plan{}, api.Errorf(api.Unavailable, "the server is busy with other plans")
	}
	defer l.plans.Release(1)
	if err := l.prepare(request.Spec); err != nil {
		return api.Plan{}, err
	}
	release, err := l.reserveCopy(ctx)
	if err != nil {
		return api.Plan{}, api.Errorf(api.Unavailable, "the server is busy with other plans")
	}
	defer release()
	live, err := l.copyForPlan(ctx, caller, planTime)
	if err != nil {
		return api.Plan{}, err
	}
	return auth.Plan(caller, live, request)
}

// copyForPlan returns a copy of the state, for planning outside the loop.
func (l *Leader) copyForPlan(ctx context.Context, caller auth.Caller, timersTime time.Duration) (reconcile.Live, error) {
	live, err := visit(ctx, l, nil, func(s *state) (reconcile.Live, error) {
		live := s.describeLive()
		live.Snapshot, live.Mark = s.scheduler.Snapshot(), s.scheduler.Mark()
		live.TokenGroups = s.tokens.HoldersByGroup()
		return live, caller.CheckInLoop()
	})
	deadline := time.Now().Add(timersTime)
	live.OutOfTime = func() bool { return ctx.Err() != nil || time.Now().After(deadline) }
	return live, err
}

// Apply commits a configuration, and all that it does to declared jobs.
func (l *Leader) Apply(ctx context.Context, caller auth.Caller, request api.ApplyRequest) (api.ApplyResult, error) {
	if len(request.Message) > maxMessageBytes {
		return api.ApplyResult{}, api.Errorf(api.TooLarge, "an apply's message is at most %d bytes long", maxMessageBytes)
	}
	if request.MaxEvictions < 0 || request.MaxStops < 0 {
		return api.ApplyResult{}, api.Errorf(api.Invalid, "max_evictions and max_stops are 0 or more")
	}
	if !request.Commit.Valid() {
		return api.ApplyResult{}, api.Errorf(api.Invalid, `%.80q is not a git commit: that is a whole hash in lower case, which "+dirty" may follow`, request.Commit)
	}
	if err := l.prepare(request.Spec); err != nil {
		return api.ApplyResult{}, err
	}
	receipt, err := receipts.Blank(caller, request.Key, request)
	if err != nil {
		return api.ApplyResult{}, err
	}
	release, err := l.reserveCopy(ctx)
	if err != nil {
		return api.ApplyResult{}, api.Errorf(api.Unavailable, "the server is busy with plans")
	}
	defer release()
	live, err := l.copyForPlan(ctx, caller, applyTime)
	if err != nil {
		return api.ApplyResult{}, err
	}
	if isLarge(l.state.durableRecords.Load()) {
		live.CollectGarbage = runtime.GC
	}
	prepared := reconcile.Prepare(live, request)
	write := func(s *state) error {
		return s.receipts.Once(receipt, func() error {
			err := s.apply(caller, request, prepared)
			receipt.Version = s.live.Number
			return err
		})
	}
	return act(ctx, l, caller, write, func(*state) (api.ApplyResult, error) { return api.ApplyResult{Version: receipt.Version}, nil })
}

// prepare validates a spec and makes it canonical.
func (l *Leader) prepare(spec *schema.Spec) error {
	if spec == nil {
		return api.Errorf(api.Invalid, "the request has no spec")
	}
	if err := admission.Refuse(spec.Validate()); err != nil {
		return err
	}
	spec.Canonicalize()
	if spec.Cluster.Remote && !l.state.Scheduling {
		return api.Errorf(api.Invalid, "the configuration sets cluster.remote, so it is not for the local data directory: name its server with --server or CLUSTERCTL_SERVER")
	}
	return nil
}

// describeLive leaves out the snapshot.
func (s *state) describeLive() reconcile.Live {
	live := reconcile.Live{
		Basis:   api.Basis{ClusterID: s.cluster, Version: s.live.Number, Time: s.round.Now},
		Now:     s.round.Now,
		NextJob: s.jobs.NextID(),
		Runs:    make(map[schema.JobName]reconcile.Run, len(s.live.Spec.Jobs)),
	}
	for _, job := range s.jobs.CurrentRuns() {
		live.Runs[job.Name] = reconcile.RunOf(job)
	}
	return live
}

func (s *state) checkBasis(basis api.Basis) error {
	switch {
	case basis.ClusterID == "" || basis.Time.IsZero():
		return api.Errorf(api.Invalid, "an apply needs the basis of its plan")
	case basis.ClusterID != s.cluster:
		return api.Errorf(api.Conflict, "the plan was made for another cluster, or before a restore: plan again")
	case basis.Version > s.live.Number:
		return api.Errorf(api.Conflict, "the plan was made from version %d, and the cluster has only version %d: plan again", basis.Version, s.live.Number)
	case basis.Version != s.live.Number:
		return api.Errorf(api.Conflict, "the plan was made from version %d, and %s has since applied version %d (at %s): plan again",
			basis.Version, s.live.AppliedBy, s.live.Number, s.live.AppliedAt.Format(time.RFC3339))
	}
	return nil
}

func (s *state) apply(caller auth.Caller, request api.ApplyRequest, prepared *reconcile.Prepared) error {
	if err := cmp.Or(s.checkBasis(request.Basis), s.checkBasis(prepared.Basis())); err != nil {
		return err
	}
	// What the round has brought so far is decided first, so that none of it is blamed on the apply.
	s.schedule()
	s.collect()
	outcome, err := prepared.Resolve(reconcile.Commit{Live: s.describeLive(), Scheduler: s.scheduler, IsScheduling: s.maySchedule(), ByAdmin: caller.IsAdmin()})
	if err != nil || !outcome.Changed {
		return err
	}
	before := s.live.Spec
	s.live = store.Version{
		Number: s.live.Number + 1, AppliedAt: s.round.Now, AppliedBy: caller.Name, Message: request.Message, Commit: string(request.Commit),
		Added: outcome.Tally.Added, Changed: outcome.Tally.Changed, Destroyed: outcome.Tally.Destroyed, Spec: outcome.Scheduler.Spec(),
	}
	s.round.Batch.PutVersion(s.live)
	s.trail.Act(caller, api.EventApply, strings.TrimSuffix(fmt.Sprintf("version %d: %s", s.live.Number, request.Message), ": "))
	s.scheduler.Become(outcome.Scheduler)
	for _, cancellation := range outcome.Cancel {
		s.jobs.Retired(cancellation.ID)
	}
	for _, job := range outcome.Reopen {
		s.jobs.Reopened(job.ID)
	}
	for _, job := range outcome.Created {
		s.jobs.Created(&job)
	}
	s.passOn(outcome.Changes, outcome.Events)
	for _, id := range outcome.Edited {
		s.Fleet.PassReadyTests(s.round.Now, s.scheduler, id)
	}
	s.nodes.Reconfigured(before)
	return nil
}
