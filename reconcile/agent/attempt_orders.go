//go:build linux

package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// placedFile holds the time at which an attempt was placed. A store that was restored from a
// backup may assign an id again: with the same time it means the same attempt, and else a new one.
const placedFile = "placed"

func savePlacedAt(dir string, placedAt time.Time) error {
	return os.WriteFile(filepath.Join(dir, placedFile), []byte(placedAt.Format(time.RFC3339Nano)), 0o600)
}

// readPlacedAt returns zero if the time is not known.
func readPlacedAt(dir string) time.Time {
	content, _ := os.ReadFile(filepath.Join(dir, placedFile))
	placedAt, _ := time.Parse(time.RFC3339Nano, string(content))
	return placedAt
}

// isOtherPlacement is false in doubt, so that nothing runs twice.
func isOtherPlacement(a, b time.Time) bool { return !a.IsZero() && !b.IsZero() && !a.Equal(b) }

// followAssignments starts, renews and stops attempts, without waiting for any.
func (a *agent) followAssignments(ctx context.Context, assignments []protocol.Assignment, granted role.Lease) {
	placed := make(map[schema.AttemptID]time.Time, len(assignments))
	for _, assignment := range assignments {
		placed[assignment.ID] = assignment.PlacedAt
	}
	var strays []*attempt
	for id, attempt := range a.attempts {
		placedAt, isListed := placed[id]
		attempt.isAssigned = isListed && !isOtherPlacement(placedAt, attempt.placedAt)
		switch exit := attempt.status.Load().Exit; {
		case attempt.isAssigned:
		case exit == nil:
			attempt.lease.revoke()
			attempt.stop()
			strays = append(strays, attempt)
		case isListed: // Its namesake needs the place.
			a.settle(id)
		}
	}
	for _, assignment := range assignments {
		if a.attempts[assignment.ID] == nil {
			a.begin(ctx, assignment, a.leaseOf(assignment, granted), strays)
		}
		if attempt := a.attempts[assignment.ID]; attempt.isAssigned {
			attempt.lease.grant(a.leaseOf(assignment, granted))
			attempt.grace.Store(new(assignment.Grace))
			attempt.signals.follow(assignment.Signalling)
			attempt.pulling.follow(assignment)
			attempt.idle.setRule(time.Now(), assignment.IdleRule)
			a.followReadyTest(ctx, attempt, assignment)
			if assignment.Stop {
				attempt.stop()
			}
		}
	}
}

// leaseOf returns what was granted, or a lease that never runs out if the attempt needs none.
func (a *agent) leaseOf(assignment protocol.Assignment, granted role.Lease) role.Lease {
	if !assignment.HasLease || a.HoldsStore {
		return role.Lease{}
	}
	return granted
}

// awaitStrays holds a start back until the attempts that are no longer assigned have ended.
// The server does not know what they have, which may be the same devices. A stop gives an exit.
func (t *attempt) awaitStrays(ctx context.Context, strays []*attempt) *schema.Exit {
	for _, stray := range strays {
		select {
		case <-stray.ended:
		case <-t.stopping:
			return supervisor.StoppedEarly()
		case <-ctx.Done():
		}
	}
	return nil
}

// claim makes an attempt's directory. The error is fs.ErrExist if this very attempt has had one.
func (a *agent) claim(attempt *attempt) error {
	if isOtherPlacement(readPlacedAt(attempt.dir), attempt.placedAt) {
		// The namesake's own folder stays, since it may hold results.
		if err := os.RemoveAll(attempt.dir); err != nil {
			return errors.New(err.Error()) // ENOTEMPTY would pass for fs.ErrExist.
		}
	}
	if err := a.directory.Claim(attempt.id); err != nil {
		return err
	}
	return savePlacedAt(attempt.dir, attempt.placedAt)
}

// hasRun reports whether an attempt that is not open has a record.
func (t *attempt) hasRun() bool {
	_, err := os.Stat(t.dir)
	return !errors.Is(err, fs.ErrNotExist) && !isOtherPlacement(readPlacedAt(t.dir), t.placedAt)
}

// recall reports again how a settled attempt ended.
func (a *agent) recall(attempt *attempt) {
	record := supervisor.ReadRecord(attempt.dir)
	if record.Exit == nil {
		record.Exit = supervisor.Lost("its node has run it, and no longer knows how it ended")
	}
	a.publish(attempt, record)
}
