package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func (j *jobFlags) registerOrder() {
	j.flags.Func("after", "start once this `JOB` has succeeded (repeatable)", addNames(&j.spec.DependsOn))
	j.flags.Func("after-any", "start once this `JOB` has ended in any way (repeatable)", addNames(&j.spec.AfterAny))
	j.flags.Func("after-failure", "start once this `JOB` has ended without success (repeatable)", addNames(&j.spec.AfterFailure))
	j.flags.Func("after-task", "start each task once this `JOB`'s task with the same index has succeeded (repeatable)", addNames(&j.spec.AfterTask))
	j.flags.Func("begin", "start no sooner than this `TIME`, such as +2h, 22:00 or '2030-03-31 22:00'", func(text string) (err error) {
		j.spec.Begin, err = parseBegin(text, time.Now())
		return err
	})
}

// parseBegin reads a time as a person types it. One with no zone is in that of now.
func parseBegin(text string, now time.Time) (schema.Moment, error) {
	text = strings.TrimSpace(text)
	if delay, err := schema.ParseDuration(strings.TrimPrefix(strings.TrimPrefix(text, "now"), "+")); err == nil {
		return schema.MomentOf(delay.After(now)), nil
	}
	if begin, err := schema.ParseMoment(text); err == nil || begin != 0 {
		return begin, err
	}
	for _, layout := range []string{"15:04", "15:04:05"} {
		if clock, err := time.Parse(layout, text); err == nil {
			year, month, day := now.Date()
			if clock.Format(time.TimeOnly) <= now.Format(time.TimeOnly) {
				day++
			}
			return momentIn(time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), 0, time.UTC), now.Location())
		}
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime} {
		if wall, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil {
			return momentIn(wall, now.Location())
		}
	}
	return 0, fmt.Errorf(`%.40q is not a time: write a delay such as +2h, a time of day such as 22:00, or a date such as "2030-03-31 22:00"`, text)
}

// momentIn returns when a zone's clocks show a time, which is given as if in UTC. It refuses one that they skip or show twice.
func momentIn(wall time.Time, zone *time.Location) (schema.Moment, error) {
	const day = 24 * time.Hour
	found := map[schema.Moment]bool{}
	var begin schema.Moment
	for _, nearby := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := nearby.In(zone).Zone()
		if at := wall.Add(-time.Duration(offset) * time.Second); at.In(zone).Format(time.DateTime) == wall.Format(time.DateTime) {
			begin = schema.MomentOf(at)
			found[begin] = true
		}
	}
	if len(found) != 1 {
		return 0, fmt.Errorf("the clocks change around %s, and show it twice or not at all: add its offset, as in %s",
			wall.Format(time.DateTime), wall.Format("2006-01-02T15:04")+wall.Add(day).In(zone).Format("Z07:00"))
	}
	return begin, begin.Check()
}

// warnOfOrder tells of new jobs that wait for what can no longer happen, or whose begin is long past.
func warnOfOrder(streams *console.Console, jobs []api.Job) {
	for _, job := range jobs {
		if job.State == schema.JobCancelled && len(job.Dependencies) > 0 {
			streams.Warnf("job %s is cancelled at once: %s", render.JobLabel(job), job.Message)
			return
		}
		if !job.Begin.IsZero() && job.SubmittedAt.Sub(job.Begin) > time.Minute {
			streams.Warnf("the begin of job %s, %s, has passed, so it does not wait for that.", render.JobLabel(job), schema.MomentOf(job.Begin))
			return
		}
	}
}
