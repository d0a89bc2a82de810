package invariant

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// hasRunForItsLimit reports whether a task is known to have used up its time limit by some moment.
func (t task) hasRunForItsLimit(at time.Time) bool {
	mayBeFrozen := t.host.Silent && t.job.Spec.HasLease()
	ran := at.Sub(t.Attempt.PlacedAt) - time.Duration(t.Attempt.Frozen+t.Attempt.Pulled)
	return t.Attempt.TimeLimit > 0 && !mayBeFrozen && t.Attempt.Pull == nil && ran >= time.Duration(t.Attempt.TimeLimit)
}

func (c *cluster) checkNotOverdue(t task, now time.Time) {
	if !now.IsZero() && t.hasRunForItsLimit(now) {
		c.violated("%s runs on past its time limit", t.id())
	}
}

func (c *cluster) checkTimedOut(t task) {
	if !t.hasRunForItsLimit(t.Attempt.Stop.At) {
		c.violated("%s is stopped for a time limit that it may not have used up", t.id())
	}
}

// checkReinstated finds an attempt that has taken back more than there was. Percentages are of all
// nodes here, also of those that are out of service.
func (c *cluster) checkReinstated(t task) {
	if t.job.Verdict != "" || t.Attempt.Stop != nil || t.Attempt.Exit != nil {
		c.violated("%s is reinstated, though it was to end", t.id())
	}
	for _, resource := range []schema.Resource{schema.CPU, schema.Memory} {
		if t.Attempt.Resources[resource] > 0 && t.host.spare(resource) < 0 {
			c.violated("%s is reinstated past its node's offer of %s", t.id(), resource)
		}
	}
	for _, key := range devicesOf(&t.Attempt.Allocation) {
		works := func(device schema.Device) bool {
			return deviceKey{device.Type, device.ID} == key && (device.Healthy || !device.Lost)
		}
		if !slices.ContainsFunc(t.host.Devices, works) {
			c.violated("%s is reinstated without its %s %s", t.id(), key.kind, key.id)
		}
	}
	whole := *c
	whole.capacity = map[schema.PoolName]schema.Amount{}
	for _, h := range c.hosts {
		add(whole.capacity, h.partition, h.offers)
	}
	held := demand{largest: t.typed()}
	if passed := whole.overLimit(t.job, held); passed != "" && c.overLimit(t.job, held) != "" {
		c.violated("%s is reinstated, though %s", t.id(), passed)
	}
}
