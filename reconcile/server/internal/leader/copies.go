package leader

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/whatif"
)

const (
	// maxCopiedRecords is about what a server can copy, index and schedule within a GiB.
	maxCopiedRecords = 300_000
	// maxPlans bounds the plans that are made at once, and maxSandboxes the explanations and dry runs. More wait their turn.
	maxPlans       = 4
	maxSandboxes   = 2
	maxSandboxWait = 10 * time.Second
)

// isLarge reports whether a copy of so many records must be collected before the next is made. The collector
// has paced itself by a heap that held the copy, and would let the next one pile on top of it.
func isLarge(records int64) bool { return records > maxCopiedRecords/2 }

// reserveCopy waits until there is memory for a copy of the state, and fails only if ctx ends.
// Requests take turns in the order of their arrival, and one alone may always go.
func (l *Leader) reserveCopy(ctx context.Context) (release func(), err error) {
	weight := min(l.state.durableRecords.Load(), maxCopiedRecords)
	release = func() { l.copies.Release(weight) }
	if isLarge(weight) {
		release = func() {
			go func() {
				runtime.GC()
				l.copies.Release(weight)
			}()
		}
	}
	return release, l.copies.Acquire(ctx, weight)
}

// inSandbox calls read in the loop, and then play outside it, with a copy of the state that read saw.
func (l *Leader) inSandbox(ctx context.Context, read func(*state) error, play func(*whatif.Sandbox) error) error {
	waiting, stopWaiting := context.WithTimeout(ctx, maxSandboxWait)
	defer stopWaiting()
	if err := l.sandboxes.Acquire(waiting, 1); err != nil {
		return api.Errorf(api.Unavailable, "the server is busy with other explanations and dry runs")
	}
	defer l.sandboxes.Release(1)
	release, err := l.reserveCopy(waiting)
	if err != nil {
		return api.Errorf(api.Unavailable, "the server is busy with other explanations, dry runs and plans")
	}
	defer release()
	live, err := visit(ctx, l, nil, func(s *state) (reconcile.Live, error) {
		if err := read(s); err != nil {
			return reconcile.Live{}, err
		}
		return reconcile.Live{Snapshot: s.scheduler.Snapshot(), NextJob: s.jobs.NextID(), Now: s.round.Now}, nil
	})
	if err != nil {
		return err
	}
	return play(whatif.New(ctx, live.Snapshot, live.NextJob, live.Now, l.state.Scheduling))
}

// DryRun says what Submit would lead to, or refuses as it would. It changes nothing.
func (l *Leader) DryRun(ctx context.Context, caller auth.Caller, request api.DryRunRequest) (previews []api.Preview, err error) {
	submitted, err := admission.NewRequest(caller, request.Jobs, request.Inherited)
	if err != nil {
		return nil, err
	}
	_, _ = submitted.Admit(l.state.durableSpec.Load()) // This spares the loop the work, as in Submit.
	check := ifValid(caller, func(s *state) error { return cmp.Or(s.jobs.CheckBacklog(submitted), s.jobs.Link(submitted)) })
	err = l.inSandbox(ctx, check, func(sandbox *whatif.Sandbox) (err error) {
		previews, err = sandbox.Submit(submitted)
		return err
	})
	return previews, err
}

// Explain says how the job with that id or name stands. Only one that waits needs a copy of the state.
func (l *Leader) Explain(ctx context.Context, caller auth.Caller, reference string) (api.Explanation, error) {
	explanation, err := visit(ctx, l, nil, func(s *state) (api.Explanation, error) {
		job, err := s.jobs.Find(caller, reference)
		if err != nil {
			return api.Explanation{}, err
		}
		return s.reader.Explanation(caller, job), nil
	})
	if err != nil || explanation.Job.Reason == "" {
		return explanation, err
	}
	// The wait for a turn may be long, so the job is read again together with the copy.
	readAgain := func(s *state) error {
		job, err := s.jobs.Find(caller, explanation.Job.ID.String())
		if err != nil {
			return err
		}
		explanation = s.reader.Explanation(caller, job)
		return nil
	}
	err = l.inSandbox(ctx, readAgain, func(sandbox *whatif.Sandbox) error {
		explanation.Wait = sandbox.Explain(explanation.Job.ID, explanation.Job.Reason)
		return nil
	})
	return explanation, err
}
