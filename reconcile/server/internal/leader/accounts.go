package leader

import (
	"context"
	"errors"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/accounting"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

// maxUsageReaders bounds the answers about usage that are worked out at once.
const maxUsageReaders = 2

// accounts is what attempts have been charged.
type accounts struct {
	ledger store.Ledger
	// due has the charges of the attempts that ended in the present round.
	due []store.Charge
}

// charge notes the cost of an attempt that has just ended, or whose charge is due early.
func (a *accounts) charge(event scheduler.Event, job *schema.Job, s *scheduler.Scheduler, now time.Time) {
	if event.Kind == scheduler.Ended || event.Kind == scheduler.ChargeDue {
		a.due = accounting.AppendCharges(a.due, job, event.Record, event.Pool, s.GPUTypeOf(event.Record.Node), now)
	}
}

// flush puts the round's charges in the commit that stores their attempts' ends, so each is
// made exactly once. Old ones expire only then, so that a quiet cluster writes nothing.
func (a *accounts) flush(current *round.Round, keep schema.Duration) {
	if len(a.due) == 0 {
		return
	}
	current.Batch.ExpireCharges(&a.ledger, accounting.MillisecondsOf(current.SurelyNow().Add(-time.Duration(keep))))
	current.Batch.AddCharges(&a.ledger, a.due)
	a.due = nil
}

// Usage sums what attempts have been charged up to one moment. Only those that still run are read in the loop.
func (l *Leader) Usage(ctx context.Context, query api.UsageQuery) (api.Usage, error) {
	if err := accounting.Check(query); err != nil {
		return api.Usage{}, err
	}
	if err := l.usageReaders.Acquire(ctx, 1); err != nil {
		return api.Usage{}, api.Errorf(api.Unavailable, "the server is busy with other requests for usage")
	}
	defer l.usageReaders.Release(1)
	var ledger store.Ledger
	var running []store.Charge
	sum, err := visit(ctx, l, nil, func(s *state) (*accounting.Sum, error) {
		ledger = s.accounts.ledger
		for job, attempt := range s.scheduler.Running() {
			running = accounting.AppendCharges(running, job, attempt, s.scheduler.PoolOf(attempt.Node), s.scheduler.GPUTypeOf(attempt.Node), s.round.Now)
		}
		return accounting.NewSum(query, s.live.Spec, ledger.Since, s.round.Now), nil
	})
	if err == nil {
		err = sum.Add(running)
	}
	if err == nil {
		err = l.term.Charges(ctx, ledger, sum.Since(), sum.Add)
	}
	if _, isRefusal := errors.AsType[*api.Error](err); isRefusal {
		return api.Usage{}, err
	} else if err != nil {
		return api.Usage{}, unreadable(err)
	}
	return sum.Usage(), nil
}
