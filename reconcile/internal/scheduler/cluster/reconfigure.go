package cluster

import (
	"cmp"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Edits are what an apply does to live jobs.
type Edits struct {
	// Updates holds the jobs that change in place.
	Updates map[schema.JobID]schema.JobSpec
	// At is when they do.
	At time.Time
	// Cancel, if not nil, ends the jobs that go. It sees the previous configuration, whose grace they get.
	Cancel func(*Cluster)
}

// Reconfigured returns the cluster under another valid configuration, and leaves this one of no use.
// It indexes everything anew, since anything may have changed.
func (c *Cluster) Reconfigured(now time.Time, spec *schema.Spec, edits Edits) *Cluster {
	stints := presentStints(now, c.NodesByName()...)
	change := reconfiguration{Edits: edits, previous: c.Spec, journal: c.journal}
	next := change.load(spec, contents{c.nodeRecords(), c.JobRecords(), c.Mix, c.meters.book, c.disabledUsers}, c.CacheLimit)
	next.recordStints(stints)
	return next
}

// NewReconfigured is New and then Reconfigured, in half the time. It records no stints.
func NewReconfigured(snapshot schema.Snapshot, spec *schema.Spec, edits Edits) *Cluster {
	change := reconfiguration{Edits: edits, previous: snapshot.Spec}
	return change.load(spec, contentsOf(snapshot), FullCaches)
}

// reconfiguration is an apply under way: each job's record is edited, then indexed, and then finish follows.
type reconfiguration struct {
	Edits
	previous *schema.Spec
	journal  journal
	// hasNewLimit holds the jobs whose own time_limit has changed.
	hasNewLimit map[schema.JobID]bool
}

func (r *reconfiguration) load(spec *schema.Spec, from contents, limit CacheLimit) *Cluster {
	for _, record := range from.jobs {
		r.edit(record)
	}
	c := load(spec, from, limit)
	r.finish(c)
	return c
}

func (r *reconfiguration) edit(record *schema.Job) {
	if record.Evictions > 0 { // A new configuration is new input.
		record.Evictions, record.EvictedAt = 0, time.Time{}
		r.journal.jobChanged(record)
	}
	spec, isUpdated := r.Updates[record.ID]
	if !isUpdated {
		return
	}
	if r.hasNewLimit == nil {
		r.hasNewLimit = map[schema.JobID]bool{}
	}
	// A limit that the job had by default is not new once it is written out.
	r.hasNewLimit[record.ID] = spec.TimeLimit != 0 && spec.TimeLimit != cmp.Or(record.Spec.TimeLimit, r.previous.TimeLimitOf(record.Spec))
	if record.Reservation != "" && spec.Replicas != record.Spec.Replicas {
		r.journal.reservedChanged(record)
		record.Reservation, record.Reserved, record.HoldsOnlyLimit = "", nil, false
		record.HeldVariant = 0
	}
	// No apply lifts the scheduler's own pause in passing, but only one that takes paused = true out of the block.
	if record.PausedFor != "" && (!record.Declared || !r.previous.Jobs[record.Name].Paused) {
		spec.Paused = true
	}
	record.ChangeSpec(r.At, spec)
	r.journal.jobChanged(record)
}

func (r *reconfiguration) finish(c *Cluster) {
	c.journal = r.journal
	if r.Cancel != nil {
		next := c.Spec
		c.Spec = r.previous
		r.Cancel(c)
		c.Spec = next
	}
	c.SetTime(r.At)
	c.rebook(r.previous)
	for _, n := range c.Nodes {
		for _, a := range n.Attempts {
			c.dropOutdatedIdleness(a)
			// A running task follows its job's own limit, and a queue's only if that is longer.
			old, now := a.Record().TimeLimit, a.Settings.TimeLimit
			if old != now && (r.hasNewLimit[a.JobID] || isLonger(now, old)) {
				c.RenewTimeLimit(a)
			}
		}
	}
}

func (c *Cluster) recordStints(before map[schema.AttemptID]schema.Stint) {
	for _, n := range c.NodesByName() {
		c.journal.recordStints(n, before)
	}
}
