package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/meter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// meters connects the book of meters with what queues and users use. SetTime reads it, and WriteMeters writes it.
type meters struct {
	book *meter.Book
	// unwritten holds the keys whose rate may have changed, or that may have to be dropped.
	unwritten map[schema.MeterKey]struct{}
	// decay is 0 without fair share. tick is the moment that the accounts' pasts are as of.
	decay meter.Decay
	tick  time.Time
	zone  *time.Location
	// allowances has the ChangesAt of each queue that has one, if they areRead. due is the first of those.
	allowances map[*Queue]time.Time
	areRead    bool
	due        time.Time
}

// setBook takes over some meters, of which the configuration may have no use for some.
func (c *Cluster) setBook(book *meter.Book) {
	m := &c.meters
	m.book, m.tick, m.areRead = book, time.Time{}, false
	c.moveMeters()
	for _, stored := range book.All() {
		m.unwritten[stored.MeterKey] = struct{}{}
	}
}

func newMeters(spec *schema.Spec, queues map[schema.QueueName]*Queue) meters {
	m := meters{unwritten: map[schema.MeterKey]struct{}{}, allowances: map[*Queue]time.Time{}}
	m.zone, _ = spec.Cluster.TimeZone.Location() // A valid configuration's zone is known.
	if fair := spec.Cluster.FairShare; fair != nil {
		m.decay = meter.Decay(fair.HalfLife)
	}
	for _, q := range queues {
		if q.Allowance != nil {
			m.allowances[q] = time.Time{}
		}
	}
	return m
}

// moveMeters lets a queue that is renamed keep its past, and what it has spent.
func (c *Cluster) moveMeters() {
	book, moved := c.meters.book, map[schema.QueueName]schema.QueueName{}
	for _, block := range c.Spec.Moved {
		moved[block.From] = block.To
	}
	for _, old := range book.All() {
		renamed := old
		renamed.Queue = moved[old.Queue]
		if renamed.Queue != "" && !c.isMetered(old.MeterKey) && book.Get(renamed.MeterKey).Since.IsZero() {
			book.Put(renamed)
			book.Put(schema.Meter{MeterKey: old.MeterKey})
		}
	}
}

func (c *Cluster) isMetered(key schema.MeterKey) bool {
	q := c.Queues[key.Queue]
	if key.Kind == schema.AllowanceMeter {
		return q != nil && q.Allowance != nil
	}
	return c.meters.decay != 0 && c.accountOf(key) != nil && len(q.Children) == 0
}

func (c *Cluster) accountOf(key schema.MeterKey) *Account {
	if p := c.PartitionOf(key.Partition); p.Name == key.Partition {
		return p.Accounts[key.Queue]
	}
	return nil
}

// noteUse follows a change in what an attempt holds.
func (c *Cluster) noteUse(a *Attempt) {
	m, spec := &c.meters, a.Job.Spec
	if m.decay != 0 {
		m.unwritten[schema.MeterKey{Kind: schema.FairShareMeter, Queue: spec.Queue, Partition: a.Node.Partition.Name, User: spec.User}] = struct{}{}
	}
	for q := a.Job.Queue; q != nil && len(m.allowances) > 0; q = q.Parent {
		if q.Allowance != nil {
			m.unwritten[allowanceKey(q)] = struct{}{}
		}
	}
}

func (c *Cluster) readPasts() {
	m := &c.meters
	if m.decay == 0 || m.decay.Tick(c.now).Equal(m.tick) {
		return
	}
	m.tick = m.decay.Tick(c.now)
	if len(c.reserving[schema.Hold]) > 0 { // The past says whom a hold binds.
		c.isSettled = false
	}
	for _, stored := range m.book.All() {
		if stored.Kind == schema.FairShareMeter && c.isMetered(stored.MeterKey) {
			c.readPast(stored)
		}
		if stored.Kind == schema.FairShareMeter && m.decay.IsForgotten(stored, m.tick) {
			m.unwritten[stored.MeterKey] = struct{}{}
		}
	}
}

// readPast puts one meter's part of the accounts' pasts in place of what it had there.
func (c *Cluster) readPast(stored schema.Meter) {
	m, account := &c.meters, c.accountOf(stored.MeterKey)
	past := make(shares.Past, len(c.Axes))
	for axis, resource := range c.Axes {
		past[axis] = m.decay.Mean(stored, resource, m.tick)
	}
	change := slices.Clone(past)
	for axis, mean := range account.Pasts[stored.User] {
		change[axis] -= mean
	}
	account.AddPast(change)
	account.Pasts[stored.User] = past
	if slices.Max(past) == 0 {
		delete(account.Pasts, stored.User)
	}
}

// WriteMeters records each rate that has changed, as of the last SetTime.
func (c *Cluster) WriteMeters() {
	m := &c.meters
	for key := range m.unwritten {
		switch stored := m.book.Get(key); {
		case !c.isMetered(key):
			c.dropMeter(stored)
		case key.Kind == schema.AllowanceMeter:
			c.writeAllowance(c.Queues[key.Queue], stored)
		default:
			c.writePast(stored)
		}
	}
	if len(m.unwritten) > 0 {
		m.unwritten = map[schema.MeterKey]struct{}{} // A map that has once been large stays slow to go through.
		c.readAllowances()
	}
}

func (c *Cluster) writePast(stored schema.Meter) {
	m := &c.meters
	rate := c.Axes.Amount(c.accountOf(stored.MeterKey).Users[stored.User][vector.Now], 0)
	switch {
	case !maps.Equal(rate, stored.Rate):
		m.book.Put(m.decay.WithRate(stored, rate, c.now))
	case m.decay.IsForgotten(stored, m.tick):
		c.dropMeter(stored)
	}
}

func (c *Cluster) dropMeter(stored schema.Meter) {
	if !stored.Since.IsZero() {
		c.meters.book.Put(schema.Meter{MeterKey: stored.MeterKey})
	}
}

// TakeMeters returns the meters that have changed since the last call, by key. One with a zero Since has been dropped.
func (c *Cluster) TakeMeters() []schema.Meter { return c.meters.book.Take() }
