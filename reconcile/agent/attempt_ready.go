//go:build linux

package agent

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/ready"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
)

// The pause between two tries of a ready test is a tenth of the time that it has been tried for, within these bounds.
const (
	shortestReadyPause = 100 * time.Millisecond
	longestReadyPause  = 10 * time.Second
)

// readyTesting is the agent's side of one attempt's ready test. It belongs to the goroutine that syncs, and keeps
// nothing on disk: orders carry the test until its pass is stored, so the agent's next run tries it again.
type readyTesting struct {
	// The rest is nil while test is. Each test has a last of its own, which only its tries write to.
	test   *protocol.ReadyTest
	cancel context.CancelFunc
	last   *atomic.Pointer[protocol.ReadyResult]
}

func (r *readyTesting) result() protocol.ReadyResult {
	if r.test == nil {
		return protocol.ReadyResult{}
	}
	return *r.last.Load()
}

// followReadyTest starts, replaces or ends an attempt's test, as the newest orders say.
func (a *agent) followReadyTest(ctx context.Context, attempt *attempt, assignment protocol.Assignment) {
	if reflect.DeepEqual(attempt.ready.test, assignment.Ready) {
		return
	}
	if attempt.ready.test != nil {
		attempt.ready.cancel()
		attempt.ready = readyTesting{}
	}
	if assignment.Ready == nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	last := new(atomic.Pointer[protocol.ReadyResult])
	last.Store(&protocol.ReadyResult{})
	attempt.ready = readyTesting{assignment.Ready, cancel, last}
	a.workers.Go(func() {
		defer cancel()
		a.tryUntilReady(ctx, attempt, assignment, last)
	})
}

func (a *agent) tryUntilReady(ctx context.Context, attempt *attempt, assignment protocol.Assignment, last *atomic.Pointer[protocol.ReadyResult]) {
	for began := time.Now(); ; {
		if !attempt.status.Load().StartedAt.IsZero() {
			result := protocol.ReadyResult{Passed: true}
			if err := a.tryReadyTest(ctx, attempt, assignment); err != nil {
				result = protocol.ReadyResult{Failure: err.Error()}
			}
			if *last.Swap(&result) != result {
				a.news.raise()
			}
			if result.Passed {
				return
			}
		}
		select {
		case <-time.After(min(max(time.Since(began)/10, shortestReadyPause), longestReadyPause)):
		case <-attempt.stopping:
			return
		case <-attempt.ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (a *agent) tryReadyTest(ctx context.Context, attempt *attempt, assignment protocol.Assignment) error {
	// A test can be added to a job that runs, so whoever wrote it must have the right to the task's account too.
	user, err := a.policy.Resolve(assignment.User, assignment.ByAdmin)
	if err != nil {
		return errors.New("the test may not run: " + err.Error())
	}
	return ready.Try(ctx, *assignment.Ready, ready.Task{Dir: attempt.dir, Supervisor: supervisor.ReadRecord(attempt.dir).Supervisor, UID: user.UID})
}
