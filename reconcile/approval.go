package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// foresight is what a change does once tasks have stopped and timers fall due.
type foresight struct {
	// evictedLater leaves out the jobs that are evicted as the apply commits.
	evicted, evictedLater []schema.JobID
	// ended holds the waiting jobs that expire, or are cancelled for a job that the change ends.
	ended []schema.JobID
	// stoppedAnyway holds the attempts that are stopped without the change.
	stoppedAnyway []projected
	// evictedSoon is as in a comparison.
	evictedSoon map[schema.AttemptID]bool
}

// foresee is the slow part of an apply's guards. It needs only a recent copy of the state, so the
// leader need not wait for it: what happens meanwhile is like what happens just after the apply.
func foresee(live Live, request api.ApplyRequest, actions Actions) foresight {
	desired := request.Spec
	mayEvict := desired.Cluster.OnViolation == schema.EvictViolators || len(desired.Maintenance)+len(desired.Reservations) > 0 || evictsIdle(desired)
	for _, claims := range claimingQueues(desired) {
		mayEvict = mayEvict || claims
	}
	if !mayEvict && !slices.ContainsFunc(live.Snapshot.Jobs, func(job schema.Job) bool { return mayExpire(&job) || len(job.Dependencies) > 0 }) {
		return foresight{}
	}
	c := compare(live, desired, actions)
	evictedSoon := map[schema.AttemptID]bool{}
	for _, attempt := range c.after.stoppedFor(schema.StopEvicted, schema.StopCancelled) {
		evictedSoon[attempt.id] = true
	}
	lost, _ := c.lossesAtOnce()
	c.wakeRestingNodes()
	c.followTimers(horizonOf(request, live.Now))
	expiries := c.expiries()
	isAtOnce := func(attempt projected) bool { return attempt.awaits == "" && !attempt.Stop.At.After(live.Now) }
	return foresight{
		evicted: jobsOf(c.evicted()), evictedLater: jobsOf(slices.DeleteFunc(c.evicted(), isAtOnce)),
		ended:         needingApproval(slices.Concat(expiries, c.lostDependants(lost, expiries))),
		stoppedAnyway: c.before.stopped, evictedSoon: evictedSoon,
	}
}

// horizonOf returns where an apply stops following timers, or zero. Beyond its plan's horizon the victims
// are estimated, so looking further or less far would find others than were approved.
// Once that moment has passed, the apply looks as far ahead as the plan did.
func horizonOf(request api.ApplyRequest, now time.Time) time.Time {
	if request.Horizon.IsZero() || request.Horizon.After(now) {
		return request.Horizon
	}
	return now.Add(request.Horizon.Sub(request.Basis.Time))
}

func jobsOf(attempts []projected) (ids []schema.JobID) {
	for _, attempt := range attempts {
		ids = append(ids, attempt.id.Job)
	}
	return ids
}

func needingApproval(stops []api.JobImpact) (ids []schema.JobID) {
	for _, stop := range stops {
		if stop.NeedsApproval {
			ids = append(ids, *stop.ID)
		}
	}
	return ids
}

// checkApproval refuses an apply that would stop or evict more jobs than it may. The comparison
// has got as far as the commit, and current is the scheduler without the change.
func checkApproval(c comparison, current *scheduler.Scheduler, request api.ApplyRequest, foreseen foresight) error {
	stopped := unapproved(current, slices.Concat(needingApproval(c.stops()), foreseen.ended), request.MayStop)
	if len(stopped) > request.MaxStops {
		return refusal(tooManyStops(stopped, request.MaxStops))
	}
	// The victims of the commit may be others than those foreseen, so the two are not added up.
	for _, victims := range [][]schema.JobID{slices.Concat(jobsOf(c.evicted()), foreseen.evictedLater), foreseen.evicted} {
		if evicted := unapproved(current, victims, request.MayEvict); len(evicted) > request.MaxEvictions {
			return refusal(tooManyEvictions(evicted, request.MaxEvictions))
		}
	}
	return nil
}

// refusal has one code for evictions and stops, by which an older sync knows to report the commit as skipped.
func refusal(why string) error {
	return &api.Error{Code: api.WouldEvict, Message: "nothing was applied, since " + why}
}

func tooManyEvictions(jobs []string, allowed int) string {
	if allowed > 0 {
		return fmt.Sprintf("it would evict %s, and may evict %d: %s", counted(len(jobs), "job"), allowed, listed(jobs))
	}
	return fmt.Sprintf("it would now evict %s that the plan did not name: %s. Plan again, "+
		"or if the victims keep changing, allow a number of any jobs with --auto-approve --max-evictions. "+
		"What the plan listed as \"evict later\" counts too, once that is due within a day", counted(len(jobs), "job"), listed(jobs))
}

func tooManyStops(jobs []string, allowed int) string {
	if allowed > 0 {
		return fmt.Sprintf("it would stop %s that the change does not name, and may stop %d: %s", counted(len(jobs), "job"), allowed, listed(jobs))
	}
	return fmt.Sprintf("it would stop %s without approval: %s. Plan again. A clusterctl that has no --max-stops cannot approve a stop, "+
		"even at its prompt: upgrade it, or first use `clusterctl cancel`", counted(len(jobs), "job"), listed(jobs))
}

// unapproved describes, once each, those of some jobs that are live and not approved.
func unapproved(current *scheduler.Scheduler, ids, approved []schema.JobID) (jobs []string) {
	isApproved := setOf(approved)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if job := current.Job(id); job != nil && !isApproved[id] {
			jobs = append(jobs, describeJob(job))
		}
	}
	return jobs
}

// job returns a live job, or nil.
func (l Live) job(id schema.JobID) *schema.Job {
	jobs := l.Snapshot.Jobs
	if index, found := slices.BinarySearchFunc(jobs, id, func(job schema.Job, id schema.JobID) int { return cmp.Compare(job.ID, id) }); found {
		return &jobs[index]
	}
	return nil
}
