// Package enforce finds the running work that a new configuration would not allow to start, and
// evicts it under on_violation = "evict". Tasks that are stopping do not count.
package enforce

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Violation is running work that the live configuration would not allow to start.
type Violation struct {
	// Address is a queue's, a node's, or a job's by its label.
	Address schema.Address
	Message string
}

// Violations returns the limits that are passed, and then the jobs whose tasks break a rule.
func Violations(c *cluster.Cluster) (violations []Violation) {
	for _, passed := range excesses(c, nil) {
		violations = append(violations, Violation{passed.address, passed.describe()})
	}
	for _, over := range surpluses(c, sync.OnceValue(func() []*cluster.Attempt { return evictionOrder(c) })) {
		violations = append(violations, Violation{queueAddress(over.queue), over.describe()})
	}
	offences := map[*cluster.Attempt]string{}
	for _, n := range c.Nodes {
		for _, a := range n.Attempts {
			if why := offence(c, a); why != "" {
				offences[a] = why
			}
		}
	}
	for offenders := slices.SortedFunc(maps.Keys(offences), cluster.CompareAttempts); len(offenders) > 0; {
		first, tasks := offenders[0], 1
		for tasks < len(offenders) && offenders[tasks].Job == first.Job {
			tasks++
		}
		why := fmt.Sprintf("runs on %s, but %s", first.Node.Name(), offences[first])
		if tasks > 1 {
			why += fmt.Sprintf(" (and likewise %s)", words.Count(tasks-1, "more task"))
		}
		violations = append(violations, Violation{schema.Address{Type: schema.JobBlock, Name: first.Job.Label()}, why})
		offenders = offenders[tasks:]
	}
	return violations
}

// offence returns the rule that a running task breaks by itself, or "".
func offence(c *cluster.Cluster, a *cluster.Attempt) string {
	if a.IsStopping {
		return ""
	}
	if why := misplacement(c, a); why != "" {
		return why
	}
	if hasOldLimit(a) {
		return fmt.Sprintf("it started before its queue had a time limit of %s", a.Job.TimeLimit)
	}
	return ""
}

// hasOldLimit reports whether a running task has kept a longer time limit than its job would get now.
func hasOldLimit(a *cluster.Attempt) bool {
	return !a.IsStopping && a.Job.TimeLimit != a.Record().TimeLimit
}

// misplacement says why a running task may not be where it is, or returns "".
func misplacement(c *cluster.Cluster, a *cluster.Attempt) string {
	j, n := a.Job, a.Node
	if n.Rivals != nil {
		return ""
	}
	if why := explain.Forbidden(a.TaskRole(), n); why != "" {
		return why
	}
	if j.Neighbour != nil {
		trial := c.NewTrial(cluster.Loads, vector.OnlyLater)
		trial.Remove(&a.Occupant)
		objection, isCrowded := policy.Crowding(c, a.TaskRole(), n, vector.Later)
		trial.Rollback()
		if isCrowded {
			return "it breaks " + explain.Objection(c, j, objection)
		}
	}
	return n.Forbids(a.Grant)
}
