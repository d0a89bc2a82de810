package invariant

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// addReserved takes in the room that is kept for a job.
func (c *cluster) addReserved(job *schema.Job) {
	for _, allocation := range job.Reserved {
		t := task{&schema.Task{Attempt: schema.Attempt{Allocation: allocation}}, job, c.byName[allocation.Node]}
		if t.host == nil {
			c.violated("job %s has reserved room on the unknown node %s", job.ID, allocation.Node)
			continue
		}
		if t.host.isReserved = true; job.Reservation == schema.Claim {
			c.claimed = append(c.claimed, t)
		} else {
			c.held = append(c.held, t)
		}
	}
}

// checkReserved finds claims that the tasks which stay are in the way of, holds that overlap,
// and gangs that have reserved only a part.
func (c *cluster) checkReserved() {
	staying := slices.DeleteFunc(slices.Clone(c.tasks), func(t task) bool { return t.State == schema.TaskStopping })
	for what, tasks := range map[string][]task{"with claims met, ": slices.Concat(staying, c.claimed), "among holds, ": c.held} {
		hosts := map[*host]*host{}
		for _, t := range tasks {
			if t.host.isReserved && hosts[t.host] == nil {
				hosts[t.host] = newHost(c.Spec, t.host.Node)
			}
			if t.host.isReserved {
				hosts[t.host].take(t)
			}
		}
		for _, h := range hosts {
			c.checkHost(what, h)
		}
	}
	for _, job := range c.Jobs {
		if job.Spec.IsGang() && len(job.Reserved) != 0 && len(job.Reserved) != job.Spec.Replicas {
			c.violated("gang %s has reserved room for %d of %d tasks", job.ID, len(job.Reserved), job.Spec.Replicas)
		}
	}
}
