package reserve

import (
	"cmp"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// terms say which running tasks a hold counts on to end, and which of them it expects to end first.
// They implement makeroom.Terms.
type terms struct {
	// minute is the time, cut to a minute so that the planner's cache lasts that long.
	minute time.Time
	// gaveUpOn is the job's Patience.GaveUpOn.
	gaveUpOn time.Time
	// isBehind says that the job's queue has had less than its fair share. The hold then looks for room that adds
	// to the queue's, and so spares that queue, whose room would come to the job anyway.
	isBehind bool
	spared   *cluster.Queue
}

func termsOf(clock *policy.Clock, j *cluster.Job) terms {
	isBehind := len(j.Account.Running) > 0 && policy.IsBehind(j)
	return terms{minute: clock.Now.Truncate(time.Minute), gaveUpOn: patienceOf(j).GaveUpOn, isBehind: isBehind}
}

// countsOn is false for a service, and for an open-ended task as old as one that the job gave up on.
func (t terms) countsOn(a *cluster.Attempt) bool {
	return !a.Settings.IsService && (t.gaveUpOn.IsZero() || !isOpenEnded(a) || a.PlacedAt.After(t.gaveUpOn))
}

func isOpenEnded(a *cluster.Attempt) bool { return policy.IsOpenEnded(a.Settings, a.Allowed) }

// Rank expects an open-ended task to run as long again as it has. It leaves out the time that a
// task was frozen, since a gang's tasks must rank alike.
func (t terms) Rank(a *cluster.Attempt) (makeroom.Rank, bool) {
	end := cmp.Or(a.Allowed, policy.Forever).After(a.PlacedAt)
	if isOpenEnded(a) && t.isBehind {
		// They rank alike, so that the next job of the queue takes up the nodes that the last one has half drained.
		end = cluster.Sooner(end, cluster.AssumedRunTime.After(t.minute))
	} else if isOpenEnded(a) {
		end = cluster.Sooner(end, t.minute.Add(t.minute.Sub(a.PlacedAt)))
	}
	return makeroom.Rank{end.UnixMilli()}, t.countsOn(a) && (t.spared == nil || a.Settings.Queue != t.spared)
}

func (t terms) Key() makeroom.TermsKey {
	return makeroom.TermsKey{Minute: t.minute, NotBefore: t.gaveUpOn, IsBehind: t.isBehind, Spared: t.spared}
}

func (terms) Allows(*cluster.Job, vector.Vector) bool               { return true }
func (terms) Excess([]*makeroom.Victim) func(*makeroom.Victim) bool { return nil }
func (terms) Shares() policy.ShareRight                             { return nil }
func (terms) RemovesNeighbours() bool                               { return false }
func (terms) ValidUntil() time.Time                                 { return time.Time{} }
