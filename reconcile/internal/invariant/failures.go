package invariant

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// checkFailures finds a node's record of failures that is not bounded, in size or in time.
func (c *cluster) checkFailures() {
	for _, h := range c.hosts {
		if len(h.Failures) > 16 {
			c.violated("node %s remembers the failures of %d users", h.Name, len(h.Failures))
		}
		for _, record := range h.Failures {
			if record.Until.After(record.Last.Add(6*time.Hour)) || record.Count < 2 && !record.Until.IsZero() {
				c.violated("node %s is paused for user %s until %s, after %d failures", h.Name, record.User, record.Until, record.Count)
			}
		}
	}
}

// mayShun reports whether failures on a host may keep a job off it. Those of fewer than three other users never do.
func (c *cluster) mayShun(job *schema.Job, h *host) bool {
	own := slices.ContainsFunc(h.Failures, func(record schema.Failures) bool { return record.User == job.Spec.User && record.Count > 1 })
	if !own && len(accusers(h)) < 3 || job.Spec.Restart == schema.RestartAlways {
		return false
	}
	return slices.ContainsFunc(c.hosts, func(other *host) bool { return other != h && other.inService })
}

func accusers(h *host) (users []schema.UserName) {
	for _, record := range h.Failures {
		if record.WorksElsewhere && !record.OthersWork {
			users = append(users, record.User)
		}
	}
	return users
}

// checkNotShunned finds a task that has just gone to a paused or a suspect node, though a node
// on which nothing has failed could take it some day.
func (c *cluster) checkNotShunned(t task, now time.Time) {
	job := t.job
	if !t.Attempt.PlacedAt.Equal(now) || job.Spec.IsGang() || job.Spec.Restart == schema.RestartAlways {
		return
	}
	isPaused := slices.ContainsFunc(t.host.Failures, func(record schema.Failures) bool {
		return record.User == job.Spec.User && record.Until.After(now) && !c.failsWidely(record.User)
	})
	if !isPaused && len(slices.DeleteFunc(accusers(t.host), c.failsWidely)) < 3 {
		return
	}
	for _, h := range c.hosts {
		idle := newHost(c.Spec, h.Node)
		if len(h.Failures) == 0 && !job.Spec.SizesItsGPU() && c.unfit(job, t.group(), h) == "" && idle.fitting(t.group().Spec, t.Attempt.Resources, 1) > 0 {
			c.violated("%s goes to node %s, where tasks fail at once, and does not wait for node %s", t.id(), t.host.Name, h.Name)
			return
		}
	}
}

// failsWidely errs towards yes.
func (c *cluster) failsWidely(user schema.UserName) bool {
	nodes := 0
	for _, h := range c.hosts {
		if slices.ContainsFunc(h.Failures, func(record schema.Failures) bool { return record.User == user }) {
			nodes++
		}
	}
	return nodes > 3
}
