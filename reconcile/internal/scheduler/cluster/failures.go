package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/schema"
)

// unproven holds the attempts that have yet to run for failures.ProvingTime, and some that have ended.
// They get no timers, since most bear on no failure.
type unproven struct {
	attempts []unprovenAttempt
	// isSorted says that the attempts are in the order of provenAt, as new placements are.
	isSorted bool
}

type unprovenAttempt struct {
	*Attempt
	provenAt time.Time
}

func (c *Cluster) watchAttempt(a *Attempt) {
	u, provenAt := &c.unproven, a.Record().PlacedAt.Add(failures.ProvingTime)
	if last := len(u.attempts) - 1; last >= 0 && provenAt.Before(u.attempts[last].provenAt) {
		u.isSorted = false
	}
	u.attempts = append(u.attempts, unprovenAttempt{a, provenAt})
	c.Failures.Started(a.Node.Failures, a.Job.Spec.User, provenAt)
}

// ReviewFailures tells the log of failures which attempts have proved to work by now, and the time.
func (c *Cluster) ReviewFailures(now time.Time) {
	review := func(a unprovenAttempt) (isDue bool) {
		isDue = !a.provenAt.After(now)
		if isDue && !a.IsStopping && a.Job.Attempts[a.Index] == a.Attempt {
			c.Failures.Worked(a.provenAt, a.Node.Failures, a.Job.Job)
		}
		return isDue
	}
	u := &c.unproven
	if !u.isSorted {
		u.attempts = slices.DeleteFunc(u.attempts, review)
		slices.SortFunc(u.attempts, func(a, b unprovenAttempt) int { return a.provenAt.Compare(b.provenAt) })
		u.isSorted = true
	}
	for len(u.attempts) > 0 && review(u.attempts[0]) {
		u.attempts[0] = unprovenAttempt{}
		u.attempts = u.attempts[1:]
	}
	c.Failures.SetTime(now)
}

func (c *Cluster) failuresChanged(name schema.NodeName, mustStore bool) {
	c.Versions.Failures++
	c.isSettled = false
	n := c.Nodes[name]
	n.changedAt = c.nextMark()
	c.changes.add(n)
	if mustStore {
		c.journal.nodeChanged(name)
	}
}

// TakeNodes returns the nodes whose Failures or Booked must be stored, since the last call.
func (c *Cluster) TakeNodes() (records []schema.Node) {
	for name := range c.journal.nodes {
		if n := c.Nodes[name]; n != nil {
			records = append(records, n.Record())
		}
	}
	c.journal.nodes = nil
	slices.SortFunc(records, func(a, b schema.Node) int { return cmp.Compare(a.Name, b.Name) })
	return records
}

// Record returns the node as it is stored. Its machine has all of that but the failures.
func (n *Node) Record() schema.Node {
	record := n.Node
	record.Failures = n.Failures.Records()
	return record
}
