package invariant

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// addReserved takes in the room that is kept for a job.
func (c *cluster) addReserved(job *schema.Job) {
	for index, allocation := range job.Reserved {
		t := task{&schema.Task{Index: index, Attempt: schema.Attempt{Allocation: allocation}}, job, c.byName[allocation.Node]}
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

// leavesLimitToAHolder reports whether a limit has room for a job, but not for it and a job that has a hold.
func (c *cluster) leavesLimitToAHolder(job *schema.Job, on card) bool {
	return slices.ContainsFunc(c.Jobs, func(holder schema.Job) bool {
		if holder.Reservation != schema.Hold || holder.ID == job.ID {
			return false
		}
		return slices.ContainsFunc(c.Spec.Lineage(job.Spec.Queue), func(name schema.QueueName) bool {
			return slices.Contains(c.Spec.Lineage(holder.Spec.Queue), name) && c.lacksRoomForBoth(name, job, &holder, on)
		})
	})
}

func (c *cluster) lacksRoomForBoth(name schema.QueueName, job, holder *schema.Job, on card) bool {
	if most := c.queue(name).MaxRunningJobs; most != nil && len(c.running[name])+2 > *most {
		return true
	}
	partition, theirs := c.partitionOf(job), c.demandOf(holder, nextTasks(holder), card{gpuType: on.gpuType})
	for resource, mine := range c.demandOf(job, nextTasks(job), on).total {
		if theirs.largest[resource] == 0 {
			continue
		}
		both := mine + theirs.total[resource]
		limit, isLimited := c.limit(name, partition, resource)
		if isLimited && c.partitionOf(holder) == partition && c.queueUse[queueInPartition{name, partition}][resource]+both > limit {
			return true
		}
		limit, isLimited = c.totalLimit(name, resource)
		if isLimited && c.totalUse(name, resource)+both > limit {
			return true
		}
		limit, isLimited = c.userLimit(name, resource)
		if isLimited && holder.Spec.User == job.Spec.User && c.userUse[userInQueue{job.Spec.User, name}][resource]+both > limit {
			return true
		}
	}
	return false
}
