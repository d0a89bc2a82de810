package invariant

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// checkMeters finds a meter that does not follow what its queue or user has now, and use that has none.
func (c *cluster) checkMeters() {
	rates := map[schema.MeterKey]schema.Amount{}
	for _, t := range c.tasks {
		queue := t.job.Spec.Queue
		if c.Spec.Cluster.FairShare != nil && slices.Contains(c.Spec.Leaves(), queue) && c.admits(queue, t.host.partition) {
			add(rates, schema.MeterKey{Kind: schema.FairShareMeter, Queue: queue, Partition: t.host.partition, User: t.job.Spec.User}, t.typed())
		}
		for _, name := range c.Spec.Lineage(queue) {
			if gpus := t.Attempt.Resources[schema.GPU]; c.queue(name).Allowance != nil && gpus > 0 {
				add(rates, schema.MeterKey{Kind: schema.AllowanceMeter, Queue: name}, schema.Amount{schema.GPU: gpus})
			}
		}
	}
	for _, meter := range c.Meters {
		if !maps.Equal(meter.Rate, rates[meter.MeterKey]) {
			c.violated("the meter %v has the rate %s, and its tasks hold %s", meter.MeterKey, meter.Rate, rates[meter.MeterKey])
		}
		delete(rates, meter.MeterKey)
	}
	for key := range rates {
		c.violated("there is no meter %v", key)
	}
}

// overdraft returns by how many GPU-seconds a queue is past an allowance with some consequence. It is negative if it is not.
func (c *cluster) overdraft(name schema.QueueName, then schema.WhenSpent) float64 {
	allowance := c.queue(name).Allowance
	index := slices.IndexFunc(c.Meters, func(meter schema.Meter) bool { return meter.Kind == schema.AllowanceMeter && meter.Queue == name })
	if allowance == nil || allowance.Then != then || index < 0 {
		return -time.Hour.Seconds()
	}
	meter, now := c.Meters[index], c.now
	if now.IsZero() {
		now = meter.Since
	}
	zone, _ := c.Spec.Cluster.TimeZone.Location()
	start, _ := allowance.Period.Around(now, zone)
	used := float64(meter.Rate[schema.GPU]) * now.Sub(start).Seconds()
	if !meter.Since.Before(start) {
		used = meter.Level[schema.GPU] + float64(meter.Rate[schema.GPU])*now.Sub(meter.Since).Seconds()
	}
	return used/float64(schema.Whole) - allowance.GPUHours*time.Hour.Seconds()
}

// rounding is the GPU-seconds by which an allowance may be taken for spent too early or too late.
const rounding = 0.1

// awaitsAllowance reports whether a job is under a queue that waits once it is past its allowance by so much.
func (c *cluster) awaitsAllowance(job *schema.Job, margin float64) bool {
	return job.Spec.UsesGPUs() && slices.ContainsFunc(c.Spec.Lineage(job.Spec.Queue), func(name schema.QueueName) bool {
		return c.overdraft(name, schema.WaitWhenSpent) >= margin
	})
}

// unlessSpent returns a queue's guarantee, or none if it borrows once it is past its allowance by so much.
func (c *cluster) unlessSpent(name schema.QueueName, guarantee schema.Amount, margin float64) schema.Amount {
	if c.overdraft(name, schema.BorrowWhenSpent) >= margin {
		return nil
	}
	return guarantee
}
