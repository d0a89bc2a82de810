package cluster

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/meter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

func allowanceKey(q *Queue) schema.MeterKey {
	return schema.MeterKey{Kind: schema.AllowanceMeter, Queue: q.Name}
}

func (c *Cluster) budgetOf(q *Queue) meter.Budget {
	return meter.Budget{Allowance: q.Allowance, Zone: c.meters.zone}
}

// AllowanceOf returns the balance of a queue that has an allowance, as of the last SetTime.
func (c *Cluster) AllowanceOf(q *Queue) meter.Balance {
	return c.budgetOf(q).Balance(c.meters.book.Get(allowanceKey(q)), c.now)
}

func (c *Cluster) writeAllowance(q *Queue, stored schema.Meter) {
	if gpus := q.Use[vector.Now][vector.GPU]; gpus != stored.Rate[schema.GPU] {
		c.meters.book.Put(c.budgetOf(q).WithRate(stored, gpus, c.now))
		c.readAllowance(q)
	}
}

// readAllowances follows those that have run out, or have been renewed.
func (c *Cluster) readAllowances() {
	m := &c.meters
	m.due = time.Time{}
	for q, changesAt := range m.allowances {
		if !m.areRead || !changesAt.IsZero() && !changesAt.After(c.now) {
			c.readAllowance(q)
		}
		m.due = Sooner(m.due, m.allowances[q])
	}
	m.areRead = true
}

func (c *Cluster) readAllowance(q *Queue) {
	balance := c.AllowanceOf(q)
	c.meters.allowances[q] = balance.ChangesAt
	c.setSpent(q, balance.IsSpent)
}

func (c *Cluster) setSpent(q *Queue, isSpent bool) {
	if q.IsSpent == isSpent {
		return
	}
	q.IsSpent, c.isSettled = isSpent, false
	if q.Allowance.Then == schema.WaitWhenSpent {
		for _, j := range c.JobsByID() {
			if q.Includes(j.Queue) {
				c.jobChanged(j)
			}
		}
		return
	}
	c.hasNewGuarantees = true
	for _, p := range c.Partitions {
		if account := p.Accounts[q.Name]; account != nil {
			account.Suspend(isSpent)
		}
	}
}
