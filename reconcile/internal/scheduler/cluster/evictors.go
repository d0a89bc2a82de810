package cluster

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Each placement may cause evictions once until there is new input. The calendar is input too: the start
// or end of a window, and in a cluster with allowances each midnight.

// NoteEviction records that one more placement of a job has caused evictions.
func (c *Cluster) NoteEviction(j *Job) {
	j.Evictions++
	if c.followsCalendar() {
		j.EvictedAt = c.now
	}
	c.evictors[j.Base] = struct{}{}
	c.Activity.Evictions++
}

// NoteInput records a change from outside, after which every job may cause evictions again.
func (c *Cluster) NoteInput() {
	for j := range c.evictors {
		c.forgetEvictions(j)
	}
}

func (c *Cluster) forgetEvictions(j *Job) {
	j.Evictions, j.EvictedAt = 0, time.Time{}
	delete(c.evictors, j)
	c.journal.jobChanged(j.Job)
	c.jobChanged(j)
}

// NoteCalendarInput is NoteInput for the jobs that have not evicted since the calendar last turned.
func (c *Cluster) NoteCalendarInput() {
	last, _ := c.turnsOfCalendar()
	if last.IsZero() || last.Equal(c.lastTurn) {
		return
	}
	c.lastTurn = last
	for j := range c.evictors {
		if j.EvictedAt.Before(last) {
			c.forgetEvictions(j)
		}
	}
}

func (c *Cluster) followsCalendar() bool {
	return len(c.meters.allowances) > 0 || !c.Calendar.IsEmpty()
}

// turnsOfCalendar returns its last input and its next, each zero if there is none or no job has evicted.
func (c *Cluster) turnsOfCalendar() (last, next time.Time) {
	if len(c.evictors) == 0 || !c.followsCalendar() {
		return last, next
	}
	last, next = c.Calendar.LastChange(), c.Calendar.NextChange()
	if len(c.meters.allowances) > 0 {
		today, tomorrow := schema.Day.Around(c.now, c.meters.zone)
		if today.After(last) {
			last = today
		}
		next = Sooner(next, tomorrow)
	}
	return last, next
}
