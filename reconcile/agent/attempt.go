//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// startTimeout bounds each of the two steps of a start that can hang: finding the user, and
// reaching the job's files.
const startTimeout = 30 * time.Second

// attempt is one that the agent reports. A goroutine of its own sees it through.
type attempt struct {
	id       schema.AttemptID
	placedAt time.Time
	dir      string
	status   atomic.Pointer[protocol.AttemptReport]
	// grace is that of the last assignment, or nil if this run of the agent has seen none.
	grace atomic.Pointer[schema.Duration]
	// stop closes stopping.
	stop     func()
	stopping chan struct{}
	// ended is closed once its status has an exit.
	ended chan struct{}
	// isAdopted says that an earlier run of the agent took it on.
	isAdopted bool
	// hasNoPorts is false for an adopted attempt, of which that is not known.
	hasNoPorts bool
	// room is what the inventory holds for it, if anything. It belongs to the attempt's goroutine.
	room     *schema.Allocation
	lease    lease
	signals  signalling
	pulling  pulling
	ready    readyTesting
	idle     idleWatch
	measured atomic.Pointer[schema.Amount]
	tally    atomic.Pointer[tally]
	// isAssigned belongs to the goroutine that syncs.
	isAssigned bool
}

func (t *attempt) isStopping() bool {
	select {
	case <-t.stopping:
		return true
	default:
		return false
	}
}

// onStop calls act once the attempt is to stop, unless ctx ends first.
func (t *attempt) onStop(ctx context.Context, act func()) {
	select {
	case <-t.stopping:
		act()
	case <-ctx.Done():
	}
}

func (a *agent) track(id schema.AttemptID, placedAt time.Time) *attempt {
	tracked := &attempt{
		id: id, placedAt: placedAt, dir: a.directory.AttemptDir(id), stopping: make(chan struct{}), ended: make(chan struct{}), isAssigned: true,
	}
	tracked.lease.dir, tracked.signals.dir = tracked.dir, tracked.dir
	tracked.pulling.ordered = newSignal()
	tracked.stop = sync.OnceFunc(func() { close(tracked.stopping) })
	tracked.status.Store(&protocol.AttemptReport{ID: id, PlacedAt: placedAt})
	a.attempts[id] = tracked
	return tracked
}

// adopt takes over an attempt of an earlier run.
func (a *agent) adopt(ctx context.Context, id schema.AttemptID, isAfterReboot bool) {
	attempt := a.track(id, readPlacedAt(a.directory.AttemptDir(id)))
	attempt.isAdopted = true
	attempt.endIfInProlog()
	a.holdRoom(attempt)
	a.publishStart(attempt) // The first report must tell how long it has been frozen.
	handle := supervisor.Adopt(attempt.dir)
	handle.IsAfterReboot = isAfterReboot
	a.workers.Go(func() { a.follow(ctx, attempt, handle) })
}

// begin takes on an assignment that is new to this run.
func (a *agent) begin(ctx context.Context, assignment protocol.Assignment, granted role.Lease, strays []*attempt) {
	attempt := a.track(assignment.ID, assignment.PlacedAt)
	attempt.lease.granted = granted
	attempt.signals.placedAt = role.Now() - role.Uptime(assignment.Signalling.Age)
	attempt.hasNoPorts = len(assignment.Ports) == 0
	attempt.pulling.follow(assignment)
	a.workers.Go(func() {
		user, exit := a.admit(ctx, attempt, assignment)
		if exit == nil && !attempt.hasRun() {
			exit = attempt.awaitStrays(ctx, strays)
			if exit == nil {
				exit = a.awaitImages(ctx, attempt, assignment, user)
			}
		}
		if ctx.Err() != nil {
			return // It is not claimed, so the next run starts it.
		}
		err := a.claim(attempt)
		if errors.Is(err, fs.ErrExist) { // Only a store that went back in time assigns a settled attempt.
			a.recall(attempt)
			return
		}
		if exit == nil && err == nil {
			a.runClaimed(ctx, attempt, assignment, user)
			return
		}
		if exit == nil {
			exit = supervisor.Misplaced(a.cannotStartTasks(err))
		}
		a.endUnstarted(ctx, attempt, exit)
	})
}

// endUnstarted ends an attempt that got no supervisor.
func (a *agent) endUnstarted(ctx context.Context, attempt *attempt, exit *schema.Exit) {
	record := supervisor.Record{Exit: exit}
	// Nothing ran, so a record that cannot be stored is no loss.
	_ = record.Save(attempt.dir)
	if a.releaseRoom(ctx, attempt) == nil {
		a.publish(attempt, record)
	}
}

// admit returns the account to start an attempt as, or the exit of one that must not start.
func (a *agent) admit(ctx context.Context, attempt *attempt, assignment protocol.Assignment) (account.Account, *schema.Exit) {
	switch {
	case assignment.Started:
		return account.Account{}, supervisor.Lost("its node has no record of it")
	case assignment.Stop:
		return account.Account{}, supervisor.StoppedEarly()
	}
	var user account.Account
	outcome := make(chan error, 1)
	go func() {
		var err error
		user, err = a.policy.Resolve(assignment.User, assignment.ByAdmin)
		outcome <- err
	}()
	var err error
	select {
	case err = <-outcome:
		if err == nil {
			return user, nil
		}
	case <-attempt.stopping:
		return account.Account{}, supervisor.StoppedEarly()
	case <-time.After(startTimeout):
		err = fmt.Errorf("its user was not found within %s: check the directory service of %s", startTimeout, a.Name)
	case <-ctx.Done():
		err = ctx.Err()
	}
	return account.Account{}, supervisor.FailedStart(err)
}

// follow publishes an attempt's start and end, and passes on a stop.
func (a *agent) follow(ctx context.Context, attempt *attempt, handle *supervisor.Handle) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go attempt.onStop(ctx, func() {
		stop := handle.Stop
		if attempt.signals.isEvicted() {
			stop = handle.Evict
		}
		a.persist(ctx, attempt, func() error { return stop(attempt.grace.Load()) })
	})
	hasStarted := false
	onNews := func() {
		if !hasStarted {
			record := a.publishStart(attempt)
			hasStarted = !record.StartedAt.IsZero()
			if hasStarted {
				attempt.lease.catchUp()
				attempt.signals.catchUp()
				go a.measure(ctx, attempt, attempt.room, record)
			}
		}
		a.readers.wake(attempt.id)
	}
	a.persist(ctx, attempt, func() error {
		record, err := handle.Wait(ctx, onNews)
		if err != nil {
			return err
		}
		attempt.idle.end()
		if err := a.releaseRoom(ctx, attempt); err != nil {
			return err
		}
		if !attempt.hasNoPorts {
			// Otherwise the ports that it listened on would pass for a stranger's.
			a.inventory.RefreshPorts(ctx)
		}
		a.publish(attempt, record)
		return nil
	})
}

// persist repeats a step until it works or ctx ends. Only a lack of descriptors or a faulty disk makes one fail.
func (a *agent) persist(ctx context.Context, attempt *attempt, step func() error) {
	var retry client.BackOff
	for err := step(); err != nil && ctx.Err() == nil; err = step() {
		if !retry.HasWaited() {
			a.Logger.Warn("cannot reach a task's supervisor, and keeps trying", "attempt", attempt.id.String(), "error", err)
		}
		retry.Wait(ctx, 0, nil)
	}
}

// publishStart reports an attempt's start, if its record has one, and returns that record.
func (a *agent) publishStart(attempt *attempt) supervisor.Record {
	record := supervisor.ReadRecord(attempt.dir)
	if !record.StartedAt.IsZero() {
		a.publish(attempt, supervisor.Record{StartedAt: record.StartedAt, Folder: record.Folder, Pulled: record.Pulled})
	}
	return record
}

func (a *agent) publish(attempt *attempt, record supervisor.Record) {
	record.Exit = a.judgeEnd(record)
	if record.Exit != nil && !record.StartedAt.IsZero() {
		record.Exit.Used = attempt.tallySoFar().consumption(record)
	}
	if record.Exit != nil {
		record.Exit.EpilogFailed = a.hooks.IsUnclean(attempt.id)
	}
	attempt.status.Store(&protocol.AttemptReport{
		ID: attempt.id, PlacedAt: attempt.placedAt, StartedAt: record.StartedAt,
		Folder: record.Folder.Path, Frozen: schema.Duration(record.Frozen), Pulled: schema.Duration(record.Pulled), Exit: record.Exit,
	})
	a.news.raise()
	if exit := record.Exit; exit != nil {
		close(attempt.ended)
		a.readers.wake(attempt.id)
		a.Logger.Info("task ended", "attempt", attempt.id.String(), "kind", exit.Kind, "code", exit.Code, "message", exit.Message)
	}
}
