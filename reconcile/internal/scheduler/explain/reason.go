package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

func because(code schema.ReasonCode, format string, arguments ...any) schema.Reason {
	return schema.Reason{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

// until returns the time left before a moment, rounded up to a second.
func (e *Explainer) until(moment time.Time) schema.Duration {
	return schema.Duration(max(moment.Sub(e.now)+time.Second-1, 0).Truncate(time.Second))
}

// Reason says why a job's next task does not start. It returns false if no task waits.
func (e *Explainer) Reason(id schema.JobID) (schema.Reason, bool) {
	j := e.source.cluster.Jobs[id]
	if j == nil || j.WaitingTasks() == 0 {
		return schema.Reason{}, false
	}
	reason := e.gateReason(j)
	if reason.Code == "" {
		reason = e.reasonOfVariants(j, e.variantReason)
	}
	reason.Message += e.remarkOnHold(j)
	if j.IsIdle() { // A reason is shown in place of the job's message.
		reason.Message += "; " + j.Message
	}
	reason.Message = words.Bounded(reason.Message)
	return reason, true
}

// gateReason finds what keeps a job waiting however much room the nodes and the limits leave.
func (e *Explainer) gateReason(j *cluster.Job) schema.Reason {
	c := e.source.cluster
	gates := policy.GatesOf(c, j)
	switch {
	case gates&policy.JobPaused != 0:
		return pausedReason(j)
	case gates&policy.UserDisabled != 0:
		return because(schema.ReasonUserDisabled, "user %s is disabled", j.Spec.User)
	case gates&policy.Replacing != 0:
		return because(schema.ReasonReplacing, "waits for job %s, which it replaces, to stop", c.Predecessor(j).ID)
	case j.Rolling != nil && !j.Deferred && gates&policy.NoTaskReady != 0 && len(j.Backoffs) == 0:
		return e.rolloutReason(j)
	case deferralOf(j) != "":
		return e.deferralReason(j)
	case gates&policy.NoTaskReady != 0:
		return e.backoffReason(j)
	case j.Reservation == schema.Claim: // Also for an array that has claimed room for only some tasks.
		return e.claimReason(j)
	case gates&policy.Paused != 0:
		return because(schema.ReasonQueuePaused, "queue %s is paused", policy.PausedBy(j).Name)
	}
	if why := e.source.neverFits(j); why != "" {
		return schema.Reason{Code: schema.ReasonNeverFits, Message: why}
	}
	if gates&policy.MaxParallel != 0 {
		return because(schema.ReasonMaxParallel, "runs %s, with a max_parallel of %d", words.Count(len(j.Attempts), "task"), j.Spec.MaxParallel)
	}
	if gates&policy.Spent != 0 {
		return e.allowanceReason(policy.SpentBy(j))
	}
	return schema.Reason{}
}

func (e *Explainer) allowanceReason(q *cluster.Queue) schema.Reason {
	renewal := e.source.cluster.AllowanceOf(q).RenewsAt
	return because(schema.ReasonAllowance, "queue %s has spent its allowance of %g GPU-hours a %s; the next begins at %s, in %s",
		q.Name, q.Allowance.GPUHours, q.Allowance.Period, renewal.Format(time.RFC3339), e.until(renewal))
}

func (e *Explainer) variantReason(j *cluster.Job) schema.Reason {
	if reason := e.limitsReason(j); reason.Code != "" {
		return reason
	}
	return e.roomReason(j)
}

// limitsReason has no code for a job that its queues' limits have room for.
func (e *Explainer) limitsReason(j *cluster.Job) schema.Reason {
	if reason := limitReason(e.source.cluster, j); reason.Code != "" {
		return reason
	}
	return e.limitHeldReason(j)
}

func (e *Explainer) backoffReason(j *cluster.Job) schema.Reason {
	var next *cluster.Timer
	for _, backoff := range j.Backoffs {
		if next == nil || backoff.Before(next) {
			next = backoff
		}
	}
	task := &j.Tasks[next.Task]
	if j.Spec.IsGang() {
		task = lifecycle.WorstTask(j)
	}
	if j.IsYielding() {
		return e.yieldReason(j, task)
	}
	return because(schema.ReasonBackoff, "%s; attempt %d is due in %s", lifecycle.DescribeEnd(j, task), task.Attempt.Number+1, e.until(next.At))
}

func (e *Explainer) yieldReason(j *cluster.Job, task *schema.Task) schema.Reason {
	reason := because(schema.ReasonBackoff, "after %s in a row, other jobs go first for another %s",
		words.Count(lifecycle.EvictionsInARow(task), "eviction"), e.until(task.NotBefore))
	if borrowed, borrows := Borrows(e.source.cluster, j); borrows {
		reason.Message += "; with it, " + borrowed.ifPlaced()
	}
	return reason
}

// claimReason names the stopping tasks on the nodes that a job has claimed.
func (e *Explainer) claimReason(j *cluster.Job) schema.Reason {
	nodes := reservedNodes(j)
	var labels []string
	var last time.Time
	for _, n := range nodes {
		for _, a := range n.Attempts {
			if stop := a.Record().Stop; stop != nil && !slices.Contains(labels, a.Job.Label()) {
				labels = append(labels, a.Job.Label())
				last = slices.MaxFunc([]time.Time{last, stop.Grace.After(stop.At)}, time.Time.Compare)
			}
		}
	}
	if labels == nil {
		return because(schema.ReasonEvicting, "has claimed room on %s, and waits for tasks elsewhere to stop", nodeNames(nodes))
	}
	return because(schema.ReasonEvicting, "waits on %s for %s to stop, with %s of grace left", nodeNames(nodes), words.List(labels), e.until(last))
}

// reservedNodes returns the nodes of all of a job's reservations, by name.
func reservedNodes(j *cluster.Job) (nodes []*cluster.Node) {
	for _, r := range j.Reservations {
		nodes = append(nodes, r.Nodes()...)
	}
	slices.SortFunc(nodes, cluster.CompareNodes)
	return slices.Compact(nodes)
}

func nodeNames(nodes []*cluster.Node) string {
	names := make([]string, len(nodes))
	for index, n := range nodes {
		names[index] = string(n.Name())
	}
	return words.List(names)
}

func limitReason(c *cluster.Cluster, j *cluster.Job) schema.Reason {
	if q := policy.FullQueue(j); q != nil {
		return because(schema.ReasonMaxRunningJobs, "queue %s: runs %s, with a max_running_jobs of %d", q.Name, words.Count(q.RunningJobs, "job"), *q.MaxRunningJobs)
	}
	over, overflows := policy.OverflowOf(j, j.Class.Total, policy.BothMoments...)
	if !overflows {
		return schema.Reason{}
	}
	resource := c.Axes[over.Axis]
	needs := fmt.Sprintf("needs %s, %s left", words.Quantity(resource, j.Class.Total[over.Axis]), resource.Format(max(over.Limit-over.Used, 0)))
	limit := resource.Format(over.Limit)
	if over.Account != nil {
		return because(schema.ReasonQueueLimit, "queue %s%s: %s of its limit of %s", over.Account.Name, words.InPool(j.Partition.Name), needs, limit)
	}
	if over.Kind == policy.TotalLimit {
		return because(schema.ReasonQueueLimit, "queue %s: %s of its total_limit of %s", over.Queue.Name, needs, limit)
	}
	if over.IsSoft() && over.Used < over.Limit {
		limit += ", which only the last task of a gang may pass"
	}
	return because(schema.ReasonUserLimit, "queue %s: user %s %s of its user_limit of %s", over.Queue.Name, words.User(j.Spec.User), needs, limit)
}

// knownShortage works out each shortage once.
func (e *Explainer) knownShortage(j *cluster.Job) schema.Reason {
	forAll := shortageKey{class: j.Class}
	if reason, isKnown := e.shortages[forAll]; isKnown {
		return reason
	}
	key := shortageKey{class: j.Class, asker: askerOf(j)}
	if policy.StandsApart(j) {
		key.job = j
	}
	reason, isKnown := e.shortages[key]
	if isKnown {
		return reason
	}
	if j.Class.HasRoles() {
		reason = e.shortageOfRoles(j)
	} else {
		reason = e.shortage(j.Role(0))
	}
	if reason.Code == schema.ReasonResources {
		key = forAll
	}
	e.shortages[key] = reason
	return reason
}

func (e *Explainer) roomReason(j *cluster.Job) schema.Reason {
	reason := e.knownShortage(j)
	if reason.Code != schema.ReasonHeld && reason.Code != schema.ReasonNoServer {
		reason.Message += e.remarkOnEviction(j)
	}
	return reason
}

func pausedReason(j *cluster.Job) schema.Reason {
	switch {
	case j.PausedFor != "" && j.Declared:
		return because(schema.ReasonPaused, "%s; it is paused until `clusterctl apply --replace job.%s`", j.PausedFor, j.Name)
	case j.PausedFor != "":
		return because(schema.ReasonPaused, "%s; it is paused until `clusterctl update %s --paused=false`", j.PausedFor, j.ID)
	case j.Declared:
		return because(schema.ReasonPaused, "its block has paused = true")
	default:
		return because(schema.ReasonPaused, "it is paused, until `clusterctl update %s --paused=false`", j.ID)
	}
}
