package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
)

// NewReadOnly returns a leader that shows a full store as it is, and refuses every write with
// the cause. It makes no decision, so it stops no task and loses no node.
func NewReadOnly(term *store.Term, stored *store.State, cause error, options Options) (*Leader, error) {
	leader := newIdle(term)
	leader.full = api.Errorf(api.NoSpace, "%.1000v. Nothing was changed. Tasks run on, and the cluster resumes once there is room", cause)
	// Every server has such a leader now. The one that was leading goes on showing the cluster.
	leader.showsCluster = options.Alone || errors.As(cause, new(endOfTerm))
	return leader, guard(options.Logger, func() error {
		leader.state = newState(stored, term.Number(), term.Clock(), options)
		leader.state.publish()
		return nil
	})
}

func (l *Leader) serveReads(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-l.requests:
			request.err = l.full
			if request.write == nil {
				l.state.round.Now = l.state.time.clock.Now()
				l.state.renewReader()
				request.runRead(l.state)
			}
			close(request.done)
		}
	}
}

// expireVersions acts once in a term and after each apply, so that a quiet cluster writes nothing.
func (l *Leader) expireVersions() error {
	live := l.state.live.Number
	if !l.state.Scheduling || live == l.trimmed {
		return nil
	}
	l.trimmed = live
	return l.term.ExpireVersions(live)
}

// startCompacting compacts etcd until stop is called.
func (l *Leader) startCompacting(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	logger := l.state.Logger
	var worker sync.WaitGroup
	worker.Go(func() {
		for failing := false; ; {
			select {
			case <-time.After(store.CompactionInterval):
			case <-ctx.Done():
				return
			}
			err := l.term.Compact(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				logger.Warn("cannot compact etcd, which grows until that is done", "error", err)
			}
			failing = err != nil
		}
	})
	return func() {
		cancel()
		worker.Wait()
	}
}
