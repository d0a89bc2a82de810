package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/enforce"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/schema"
)

// Cancellation ends a job, unless it has finished.
type Cancellation struct {
	ID      schema.JobID
	Message string
}

// Mark is a point in a scheduler's history. The zero mark is the scheduler as it was built.
type Mark = cluster.Mark

// Reconfigure makes a valid configuration live. Updates holds the live jobs that change in
// place. Running tasks that it does not allow are left alone, or evicted, as on_violation says.
func (s *Scheduler) Reconfigure(now time.Time, spec *schema.Spec, updates map[schema.JobID]schema.JobSpec) {
	c := s.cluster.Reconfigured(now, spec, cluster.Edits{At: now, Updates: updates})
	enforceOn(c, now, updates)
	s.Become(over(c))
}

// NewReconfigured is New, a Cancel of some jobs and then Reconfigure, in half the time. It records no stints.
func NewReconfigured(snapshot schema.Snapshot, now time.Time, spec *schema.Spec, updates map[schema.JobID]schema.JobSpec, cancel ...Cancellation) *Scheduler {
	c := cluster.NewReconfigured(snapshot, spec, editsOf(now, updates, cancel))
	enforceOn(c, now, updates)
	return over(c)
}

// Draft is the slow part of Reconfigure, done beside a scheduler that goes on working.
type Draft struct {
	next  *Scheduler
	since Mark
}

// Mark returns the present point, which goes with a Snapshot that is taken now.
func (s *Scheduler) Mark() Mark { return s.cluster.Mark() }

// JobsChangedSince returns the live jobs that have arrived or changed after a mark, in no order.
// All changes must have been taken.
func (s *Scheduler) JobsChangedSince(since Mark) []schema.JobID {
	return s.cluster.JobsChangedSince(since)
}

// NewDraft indexes a snapshot, which was taken at a mark, under another valid configuration.
func NewDraft(snapshot schema.Snapshot, since Mark, spec *schema.Spec) *Draft {
	snapshot.Spec = spec
	return &Draft{New(snapshot), since}
}

// CatchUp uses the draft up. It returns what a Cancel of some jobs and then Reconfigure would make
// of the scheduler that the snapshot was of, and leaves that as it is. That scheduler's changes
// must have been taken, and it must not have been reconfigured since the snapshot.
func (d *Draft) CatchUp(live *Scheduler, now time.Time, updates map[schema.JobID]schema.JobSpec, cancel ...Cancellation) *Scheduler {
	d.next.cluster.CatchUp(live.cluster, d.since, now, editsOf(now, updates, cancel))
	enforceOn(d.next.cluster, now, updates)
	return d.next
}

// Become makes this another scheduler, for all who refer to it.
func (s *Scheduler) Become(next *Scheduler) { *s = *next }

func editsOf(now time.Time, updates map[schema.JobID]schema.JobSpec, cancel []Cancellation) cluster.Edits {
	return cluster.Edits{At: now, Updates: updates, Cancel: func(c *cluster.Cluster) {
		for _, cancellation := range cancel {
			(&Scheduler{cluster: c}).Cancel(now, cancellation.ID, cancellation.Message)
		}
	}}
}

// enforceOn stops the tasks that a new configuration has no place for.
func enforceOn(c *cluster.Cluster, now time.Time, updates map[schema.JobID]schema.JobSpec) {
	for _, id := range slices.Sorted(maps.Keys(updates)) {
		if j := c.Jobs[id]; j != nil {
			lifecycle.Resize(c, now, j)
		}
	}
	if c.Spec.Cluster.OnViolation == schema.EvictViolators {
		enforce.Evict(c, now)
	}
}
