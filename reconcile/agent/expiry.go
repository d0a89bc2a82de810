//go:build linux

package agent

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/state"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/schema"
)

// expiry removes what settled attempts left, once keep_finished has passed since their end.
type expiry struct {
	directory *state.Directory
	logger    *slog.Logger
	changed   signal

	mutex sync.Mutex
	// keep is nil until the server has said. Nothing is removed until then.
	keep *time.Duration
	// settled is ordered by the time of the end.
	settled []settledAttempt
}

type settledAttempt struct {
	id      schema.AttemptID
	endedAt time.Time
}

func byEnd(a, b settledAttempt) int { return a.endedAt.Compare(b.endedAt) }

func newExpiry(directory *state.Directory, logger *slog.Logger) *expiry {
	return &expiry{directory: directory, logger: logger, changed: newSignal()}
}

func (e *expiry) setKeep(keep time.Duration) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.keep = &keep
	e.changed.raise()
}

func (e *expiry) add(id schema.AttemptID, endedAt time.Time) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	attempt := settledAttempt{id, endedAt}
	index, _ := slices.BinarySearchFunc(e.settled, attempt, byEnd)
	e.settled = slices.Insert(e.settled, index, attempt)
	e.changed.raise()
}

func (e *expiry) run(ctx context.Context) {
	e.loadEarlier(ctx)
	for ctx.Err() == nil {
		due, isDue, next := e.takeDue()
		if !isDue {
			select {
			case <-next:
			case <-e.changed:
			case <-ctx.Done():
			}
		} else if e.directory.IsSettled(due.id) {
			e.remove(due)
		}
	}
}

func (e *expiry) remove(due settledAttempt) {
	dir := e.directory.AttemptDir(due.id)
	if exit := supervisor.ReadRecord(dir).Exit; exit != nil && exit.At.After(due.endedAt) {
		e.add(due.id, exit.At) // A namesake has taken its place since a restore.
	} else if err := supervisor.Remove(dir); err != nil {
		e.logger.Warn("cannot remove all that an attempt left", "attempt", due.id.String(), "error", err)
	}
}

// takeDue takes the oldest attempt if its time has come. If not, next fires when it will have.
func (e *expiry) takeDue() (due settledAttempt, isDue bool, next <-chan time.Time) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.keep == nil || len(e.settled) == 0 {
		return due, false, nil
	}
	if left := time.Until(e.settled[0].endedAt.Add(*e.keep)); left > 0 {
		return due, false, time.After(left)
	}
	due, e.settled = e.settled[0], e.settled[1:]
	return due, true, nil
}

// loadEarlier finds the attempts that earlier runs settled. One that is listed twice does no harm.
func (e *expiry) loadEarlier(ctx context.Context) {
	ids, err := e.directory.StoredAttempts()
	if err != nil {
		e.logger.Warn("cannot list old attempts", "error", err)
	}
	var earlier []settledAttempt
	for _, id := range ids {
		if ctx.Err() == nil && e.directory.IsSettled(id) {
			endedAt := time.Now()
			if exit := supervisor.ReadRecord(e.directory.AttemptDir(id)).Exit; exit != nil {
				endedAt = exit.At
			}
			earlier = append(earlier, settledAttempt{id, endedAt})
		}
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.settled = append(e.settled, earlier...)
	slices.SortFunc(e.settled, byEnd)
}
