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
		c.meters.allowances[q], c.meters.due = c.now, c.now
	}
}

// readAllowances follows those that have run out, or have been renewed.
func (c *Cluster) readAllowances() {
	m := &c.meters
	if m.due.After(c.now) {
		return
	}
	m.due = time.Time{}
	for q, until := range m.allowances {
		if !until.After(c.now) {
			balance := c.AllowanceOf(q)
			until = Sooner(balance.RunsOutAt, balance.RenewsAt)
			m.allowances[q] = until
			c.setSpent(q, balance.IsSpent)
		}
		m.due = Sooner(m.due, until)
	}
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

// forgetAllowances has all of them read anew.
func (m *meters) forgetAllowances() {
	m.due = time.Time{}
	for q := range m.allowances {
		m.allowances[q] = time.Time{}
	}
}
