package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Borrowing is how far a job's queue, or one above it, is beyond its guarantee.
type Borrowing struct {
	Queue             schema.QueueName
	Resource          schema.Resource
	Beyond, Guarantee schema.Quantity
}

// ifPlaced words what a placement would borrow.
func (b Borrowing) ifPlaced() string {
	return fmt.Sprintf("queue %s would be %s beyond its guarantee of %s", b.Queue, words.Quantity(b.Resource, b.Beyond), b.Resource.Format(b.Guarantee))
}

// Borrows says what a job's queues borrow with its running tasks, or would with its next placement if it has none.
// It returns false if the job is within every guarantee that is about it, or there is none.
func Borrows(c *cluster.Cluster, j *cluster.Job) (Borrowing, bool) {
	c.ResolveShares()
	if j.Account == nil || j.Verdict != "" {
		return Borrowing{}, false
	}
	if j.ClaimedTasks() > 0 {
		return borrowing(c, j.Reservations[0].Job, c.Axes.Zero())
	}
	if a := firstRunning(j); a != nil {
		return borrowing(c, a.Variant(), c.Axes.Zero())
	}
	var borrowed Borrowing
	for _, variant := range slices.Backward(j.Variants()) {
		found, borrows := borrowing(c, variant, variant.Class.Total)
		if !borrows && policy.IsEntitled(variant) {
			return Borrowing{}, false
		}
		borrowed = cmp.Or(found, borrowed)
	}
	return borrowed, borrowed != Borrowing{}
}

func firstRunning(j *cluster.Job) (first *cluster.Attempt) {
	for _, a := range j.Attempts {
		if !a.IsStopping && (first == nil || a.Index < first.Index) {
			first = a
		}
	}
	return first
}

// borrowing finds the nearest queue that has a guarantee about a job, and would be beyond it with some extra use.
func borrowing(c *cluster.Cluster, j *cluster.Job, extra vector.Vector) (Borrowing, bool) {
	axes := scarcestFirst(c.Axes)
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		for _, axis := range axes {
			guarantee := account.Guarantee[axis]
			beyond := account.Use[vector.Later][axis] + extra[axis] - guarantee
			if guarantee > 0 && beyond > 0 && account.Covers(j.Class.Total) && account.Bears(axis, j.Class.Total) {
				return Borrowing{account.Name, c.Axes[axis], beyond, guarantee}, true
			}
		}
	}
	return Borrowing{}, false
}
