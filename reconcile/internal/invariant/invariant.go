// Package invariant states what must hold in every cluster, and checks a snapshot against it.
//
// It shares no logic with the scheduler. It works everything out from the snapshot in the
// plainest way, so that a mistake in one shows up in the other.
package invariant

import (
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Scope says what is checked beyond what always holds: that no device or port is given out
// twice, that each task has the devices that it asked for, that gangs are whole, and that
// reservations do not overlap.
type Scope struct {
	// IsNew picks the attempts that were placed under the snapshot's configuration and
	// capacity. Those must obey every limit and rule; older ones may have outlived them.
	IsNew func(schema.AttemptID) bool
	// IsNewlyStopped does the same for the attempts that were asked to stop.
	IsNewlyStopped func(schema.AttemptID) bool
	// IsReinstated picks the attempts that have just got their room back after their node was lost.
	IsReinstated func(schema.AttemptID) bool
	// Now, unless it is zero, is when the scheduler has just run, so that no time limit may be overdue.
	Now time.Time
	// Settled says that the scheduler has just run, so that no waiting job may be able to start,
	// except in reserved room.
	Settled bool
}

// Everything is the scope for a settled cluster whose configuration and nodes never changed.
func Everything() Scope {
	all := func(schema.AttemptID) bool { return true }
	return Scope{IsNew: all, IsNewlyStopped: all, Settled: true}
}

// maxReported keeps the report of a thoroughly broken cluster readable.
const maxReported = 20

// Check returns the violations in a snapshot, or nil.
func Check(snapshot schema.Snapshot, scope Scope) error {
	c := newCluster(snapshot)
	c.now = scope.Now
	c.checkExclusive()
	c.checkGangs()
	c.checkCancelledTasks()
	c.checkLeaders()
	c.checkReserved()
	c.checkFailures()
	c.checkHooks()
	c.checkIdleness()
	c.checkOrder(scope)
	c.checkRollouts(scope)
	for _, t := range c.tasks {
		if scope.IsNew != nil && scope.IsNew(t.id()) {
			c.checkPlacement(t)
			c.checkNeighbours(t)
			c.checkStartsClear(t)
			c.checkNotShunned(t, scope.Now)
		}
		if scope.IsReinstated != nil && scope.IsReinstated(t.id()) {
			c.checkReinstated(t)
		}
		switch stop := t.Attempt.Stop; {
		case stop == nil:
			c.checkNotOverdue(t, scope.Now)
		case scope.IsNewlyStopped == nil || !scope.IsNewlyStopped(t.id()):
		case stop.For != 0:
			c.checkEviction(t)
		case stop.ByWindow:
			c.checkWindowEviction(t)
		case stop.Cause == schema.StopTimeLimit:
			c.checkTimedOut(t)
		}
	}
	if !scope.Now.IsZero() {
		c.checkWindows()
		c.checkMeters()
	}
	if scope.Settled {
		c.checkNoneCouldStart()
	}
	return errors.Join(c.violations...)
}

func (c *cluster) violated(format string, arguments ...any) {
	if len(c.violations) < maxReported {
		c.violations = append(c.violations, fmt.Errorf(format, arguments...))
	}
}
