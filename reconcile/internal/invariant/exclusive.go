package invariant

import "github.com/clusterctl/clusterctl/schema"

// checkExclusive finds devices and ports that are given out twice, and tasks that do not have
// what they asked for.
func (c *cluster) checkExclusive() {
	for _, h := range c.hosts {
		c.checkHost("", h)
	}
	for _, t := range c.tasks {
		c.checkComplete(t)
	}
}

func (c *cluster) checkHost(when string, h *host) {
	for key, share := range h.shares {
		if share > schema.Whole {
			c.violated("%s%s %s of node %s is given out %d thousandths", when, key.kind, key.id, h.Name, share)
		}
	}
	for port, holders := range h.ports {
		if holders > 1 {
			c.violated("%sport %d of node %s is given out %d times", when, port, h.Name, holders)
		}
	}
}

func (c *cluster) checkComplete(t task) {
	group, counts := t.group(), map[schema.Resource]schema.Quantity{}
	for _, key := range devicesOf(&t.Attempt.Allocation) {
		counts[key.kind]++
	}
	for resource, quantity := range t.Attempt.Resources {
		if resource != schema.CPU && resource != schema.Memory {
			counts[resource] -= (quantity + resource.Unit() - 1) / resource.Unit()
		}
	}
	for resource, extra := range counts {
		if extra != 0 {
			c.violated("%s has %+d %s beside what it is charged", t.id(), extra, resource)
		}
	}
	for resource, asked := range group.Spec.Resources {
		if t.Attempt.Resources[resource] < asked {
			c.violated("%s is charged less %s than it asked for", t.id(), resource)
		}
	}
	for name, port := range group.Spec.Ports {
		if got := t.Attempt.Ports[name]; got == 0 || port.Number != 0 && got != port.Number {
			c.violated("%s has port %d for %s", t.id(), got, name)
		}
	}
	if isMaster := t.job.Spec.IsGang() && t.Index == group.First; isMaster != (t.Attempt.MasterPort != 0) {
		c.violated("%s has the master port %d", t.id(), t.Attempt.MasterPort)
	}
}

// checkGangs finds gangs that were not placed whole. Their tasks may end one by one.
func (c *cluster) checkGangs() {
	for _, job := range c.Jobs {
		if !job.Spec.IsGang() || len(job.Tasks) == 0 {
			continue
		}
		if len(job.Tasks) != job.Spec.Replicas {
			c.violated("gang %s has placed %d of %d tasks", job.ID, len(job.Tasks), job.Spec.Replicas)
		}
		first := job.Tasks[0]
		for _, t := range job.Tasks {
			if t.Attempt.Number != first.Attempt.Number || (t.State == schema.TaskPending) != (first.State == schema.TaskPending) {
				c.violated("gang %s is split: task %d is %s in attempt %d, task 0 is %s in attempt %d",
					job.ID, t.Index, t.State, t.Attempt.Number, first.State, first.Attempt.Number)
			}
		}
	}
}
