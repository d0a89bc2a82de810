package scheduler

import (
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Explainer says why jobs wait. Reasons are worked out when asked for, so that waiting costs
// nothing. It is good until the scheduler next changes.
type Explainer struct {
	scheduler *Scheduler
	now       time.Time
	shortages map[*shape]schema.Reason
}

// Explainer returns an explainer of the present state.
func (s *Scheduler) Explainer(now time.Time) *Explainer {
	s.resolveShares()
	return &Explainer{scheduler: s, now: now, shortages: make(map[*shape]schema.Reason)}
}

func because(code schema.ReasonCode, format string, arguments ...any) schema.Reason {
	return schema.Reason{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

func quantity(resource schema.Resource, quantity schema.Quantity) string {
	return resource.Format(quantity) + " " + string(resource)
}

// Reason says why a job's next task does not start. It returns false if no task waits.
func (e *Explainer) Reason(id schema.JobID) (schema.Reason, bool) {
	j := e.scheduler.jobs[id]
	if j == nil || j.waitingTasks() == 0 {
		return schema.Reason{}, false
	}
	for _, find := range []func(*job) schema.Reason{e.ownReason, e.standingReason, e.limitReason} {
		if reason := find(j); reason.Code != "" {
			return reason, true
		}
	}
	if _, known := e.shortages[j.shape]; !known {
		e.shortages[j.shape] = e.scheduler.shortage(j.partition, j.shape)
	}
	return e.shortages[j.shape], true
}

// ownReason finds what the job itself waits for.
func (e *Explainer) ownReason(j *job) schema.Reason {
	if older := e.scheduler.predecessor(j); older != nil {
		return because(schema.ReasonReplacing, "waits for job %s, which it replaces, to stop", older.ID)
	}
	if j.readyTasks() >= j.shape.tasks {
		return schema.Reason{}
	}
	var next *timer
	for _, backoff := range j.backoffs {
		if next == nil || backoff.Before(next) {
			next = backoff
		}
	}
	task := &j.Tasks[next.task]
	if j.Spec.IsGang() {
		task, _ = worstTask(j.Tasks)
	}
	left := max(next.at.Sub(e.now)+time.Second-1, 0).Truncate(time.Second)
	return because(schema.ReasonBackoff, "%s; restart %d is due in %s", describeEnd(j, task), task.Restarts, schema.Duration(left))
}

// standingReason finds what would keep the job waiting in an idle cluster.
func (e *Explainer) standingReason(j *job) schema.Reason {
	if paused := j.queue.nearest((*queue).isPaused); paused != nil {
		return because(schema.ReasonQueuePaused, "queue %s is paused", paused.name)
	}
	misfit := j.refusal
	if misfit == "" {
		misfit = e.scheduler.misfit(j.partition, j.shape)
	}
	if misfit != "" {
		return schema.Reason{Code: schema.ReasonNeverFits, Message: misfit}
	}
	return schema.Reason{}
}

func (e *Explainer) limitReason(j *job) schema.Reason {
	left := func(used, limit vector.Vector, axis vector.Axis, name string) string {
		resource := e.scheduler.axes[axis]
		return fmt.Sprintf("needs %s, %s left of its %s of %s", quantity(resource, j.shape.total[axis]),
			resource.Format(max(limit[axis]-used[axis], 0)), name, resource.Format(limit[axis]))
	}
	if j.atMaxParallel() {
		return because(schema.ReasonMaxParallel, "runs %s, with a max_parallel of %d", count(len(j.attempts), "task"), j.Spec.MaxParallel)
	}
	if q := j.fullQueue(); q != nil {
		return because(schema.ReasonMaxRunningJobs, "queue %s: runs %s, with a max_running_jobs of %d", q.name, count(q.runningJobs, "job"), *q.MaxRunningJobs)
	}
	if account, axis := j.branch.account.OverLimit(j.shape.total); account != nil {
		name := string(account.Name)
		if j.partition.name != "" {
			name += " in pool " + string(j.partition.name)
		}
		return because(schema.ReasonQueueLimit, "queue %s: %s", name, left(account.Used, account.Limit, axis, "limit"))
	}
	if q, axis := j.overUserLimit(); q != nil {
		user := "the default user"
		if j.Spec.User != "" {
			user = "user " + string(j.Spec.User)
		}
		return because(schema.ReasonUserLimit, "queue %s: %s %s", q.name, user, left(q.usedBy(j.Spec.User), q.userLimit, axis, "user_limit"))
	}
	return schema.Reason{}
}

// count returns a number with its noun, as in "1 node" and "2 nodes".
func count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
