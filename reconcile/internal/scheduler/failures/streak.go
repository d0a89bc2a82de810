package failures

import (
	"cmp"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// ProvingTime is how long a task must run to count as working. One that fails sooner has failed at once.
const ProvingTime = time.Minute

const (
	// failuresToPause is how many failures in a row pause a node for their user.
	failuresToPause = 2
	// A pause grows by pauseFactor whenever a task fails after it, so that few are lost in finding out.
	firstPause   = schema.Duration(5 * time.Minute)
	longestPause = schema.Duration(6 * time.Hour)
	pauseFactor  = 4
	// shortestPause is what a new job leaves of a pause. It outlasts a loop that submits many.
	shortestPause = 10 * time.Second
	// forgetAfter counts from the end of a streak's whole pause.
	forgetAfter = time.Hour
)

// streak is a stored record, with its place in a Log.
type streak struct {
	heap.Slot
	schema.Failures
	node *Node
	user *user
	// provenAt is when the user's newest task on the node will have worked, if it lasts.
	provenAt time.Time
	// wakeAt is the next moment at which the time alone can change what the streak means.
	wakeAt time.Time
}

// Before implements heap.Item.
func (s *streak) Before(other *streak) bool {
	return cmp.Or(s.wakeAt.Compare(other.wakeAt), cmp.Compare(s.node.name, other.node.name), cmp.Compare(s.User, other.User)) < 0
}

func (s *streak) forgetAt() time.Time { return s.Pause.After(s.Last).Add(forgetAfter) }

// blamesNode reports whether all that is known says that the fault is the node's.
func (s *streak) blamesNode() bool { return s.WorksElsewhere && !s.OthersWork }

// afterFailure returns a record with one more failure, of a task that was placed at some time.
func afterFailure(record schema.Failures, now, placedAt time.Time) schema.Failures {
	record.Count++
	switch {
	case record.Count < failuresToPause:
		record.First = now
	case record.Count == failuresToPause:
		record.Pause = firstPause
	case !placedAt.Before(record.Pause.After(record.Last)): // Those that were placed before the pause add nothing new.
		record.Pause = min(record.Pause*pauseFactor, longestPause)
	}
	record.Last = now
	record.OthersWork = false
	if record.Pause > 0 {
		record.Until = record.Pause.After(now)
	}
	return record
}
