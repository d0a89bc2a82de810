package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// comparison is a cluster's future without a change, and with it.
type comparison struct {
	live          Live
	desired       *schema.Spec
	actions       Actions
	before, after *projection
	// evictedSoon is for an after that has got only as far as the commit. It holds the attempts
	// that a whole projection has seen evicted, or replaced by a rollout, before its clock moved.
	evictedSoon map[schema.AttemptID]bool
}

// compare plays both futures for as long as the clock stands still.
func compare(live Live, desired *schema.Spec, actions Actions) comparison {
	before := inBackground(func() *projection { return project(live, scheduler.New(live.Snapshot)) })
	after := project(live, applied(live, desired, actions))
	return comparison{live: live, desired: desired, actions: actions, before: before(), after: after}
}

// inBackground starts some work, and returns the way to wait for its result, or for its panic.
func inBackground[Result any](work func() Result) func() Result {
	result := sync.OnceValue(work)
	go func() {
		defer func() { _ = recover() }() // OnceValue repeats it for the one who waits.
		result()
	}()
	return result
}

// impactOf also returns warnings about the running jobs, and the runs whose stopped rollout goes on.
func impactOf(live Live, desired *schema.Spec, actions Actions) (api.Impact, []api.Warning, []schema.JobID) {
	impact := api.Impact{
		Starts: []api.JobImpact{}, Evictions: []api.JobImpact{}, Stops: []api.JobImpact{}, Stranded: []api.JobImpact{},
		Violations: []api.Violation{}, Moves: append([]api.Move{}, actions.Moves...),
	}
	if !actions.Changed {
		return impact, nil, nil
	}
	c := compare(live, desired, actions)
	impact.Starts = c.describe(beyond(c.after.placed, c.before.placed))
	impact.Stranded = append(impact.Stranded, c.byID(c.withDependants(c.stranded()))...)
	impact.Violations = append(impact.Violations, c.violations()...)
	warnings, stops := c.ignoredArguments(), c.stops()
	lost, doomed := c.lossesAtOnce()
	resumed := c.resumedRollouts()
	// What follows plays both futures on, so nothing can be read of the present afterwards.
	c.wakeRestingNodes()
	warnings = slices.Concat(warnings, c.waitingReplacements(), c.stalledRollouts())
	impact.Horizon = c.followTimers(time.Time{})
	if !impact.Horizon.IsZero() {
		impact.LooksAhead = new(schema.Duration(impact.Horizon.Sub(live.Now).Truncate(time.Second)))
	}
	warnings = append(warnings, c.admitIdleDoubt(&impact)...)
	guarded, distant := c.evictions()
	impact.Evictions = c.describe(guarded)
	if len(distant) > 0 {
		impact.DistantEvictions = c.describe(distant)
	}
	expiries := c.expiries()
	impact.Stops = c.byID(append(stops, slices.Concat(expiries, doomed, c.lostDependants(lost, expiries))...))
	return impact, append(warnings, c.evictionsAfterOthers()...), resumed
}

// evicted returns the evictions that the guards count.
func (c comparison) evicted() []projected {
	guarded, _ := c.evictions()
	return guarded
}

// evictedSooner returns the attempts that are evicted sooner than they would be stopped without the change.
// One that is placed only later does not count: it is no more at stake than a job that is submitted later.
func (c comparison) evictedSooner() []projected {
	stoppedAnyway := make(map[schema.AttemptID]time.Time, len(c.before.stopped))
	for _, attempt := range c.before.stopped {
		stoppedAnyway[attempt.id] = attempt.Stop.At
	}
	evicted := slices.DeleteFunc(c.after.stoppedFor(schema.StopEvicted), func(attempt projected) bool {
		at, isStopped := stoppedAnyway[attempt.id]
		return isStopped && !at.After(attempt.Stop.At)
	})
	return beyond(evicted, c.after.placedLater)
}

// byID orders entries as the lists of an impact are, with the jobs that the apply creates last.
func (c comparison) byID(entries []api.JobImpact) []api.JobImpact {
	slices.SortStableFunc(entries, func(a, b api.JobImpact) int {
		return cmp.Compare(*cmp.Or(a.ID, &c.live.NextJob), *cmp.Or(b.ID, &c.live.NextJob))
	})
	return entries
}

func (c comparison) entry(job *schema.Job) api.JobImpact {
	entry := api.JobImpact{Job: job.Label(), Queue: job.Spec.Queue, User: job.Spec.User, Nodes: []schema.NodeName{}}
	if job.ID < c.live.NextJob {
		entry.ID = new(job.ID)
	}
	return entry
}

// jobOf returns an attempt's job in the future with the change, or as it is if nothing there has touched it.
func (c comparison) jobOf(attempt projected) *schema.Job {
	return cmp.Or(c.after.jobs[attempt.id.Job], c.live.job(attempt.id.Job))
}

// describe has an entry for each job of some attempts in the future with the change.
func (c comparison) describe(attempts []projected) []api.JobImpact {
	entries := []api.JobImpact{}
	for _, group := range byJob(attempts) {
		job := c.jobOf(group[0])
		entry, tasks := c.entry(job), map[int]schema.Amount{}
		entry.Resources = group[0].Resources
		for _, attempt := range group {
			tasks[attempt.id.Task], entry.Nodes = attempt.Resources, append(entry.Nodes, attempt.Node)
			entry.RunningFor = max(entry.RunningFor, schema.Duration(c.live.Now.Sub(attempt.PlacedAt).Truncate(time.Second)))
			entry.GPUHoursLost += attempt.gpuHoursLost()
			entry.NeedsApproval = entry.NeedsApproval || attempt.needsApproval
		}
		if len(job.Spec.Roles) > 0 {
			setCharges(&entry, slices.Collect(maps.Values(tasks)))
		}
		if group[0].Stop != nil {
			first := slices.MinFunc(group, func(a, b projected) int { return a.Stop.At.Compare(b.Stop.At) })
			entry.Message, entry.DueIn = whyStopped(job, first), c.dueIn(first.Stop.At)
		}
		slices.Sort(entry.Nodes)
		entry.Tasks, entry.Nodes, entry.GPUHoursLost = len(tasks), slices.Compact(entry.Nodes), math.Round(entry.GPUHoursLost*1000)/1000
		entries = append(entries, entry)
	}
	return entries
}

func whyStopped(job *schema.Job, attempt projected) string {
	message := strings.TrimPrefix(attempt.Stop.Message, scheduler.EvictedPrefix)
	if attempt.Stop.Cause != schema.StopEvicted {
		return message
	}
	if attempt.awaits != "" {
		message += ", once " + attempt.awaits
	}
	if job.Spec.OnEvict == schema.FailOnEvict {
		message += fmt.Sprintf("; it will not run again (on_evict = %q)", job.Spec.OnEvict)
	}
	return message
}

// dueIn rounds up to a second, so that only what happens at once has 0.
func (c comparison) dueIn(at time.Time) schema.Duration {
	return schema.Duration((at.Sub(c.live.Now) + time.Second - 1).Truncate(time.Second))
}

// stranded takes a declared job's new run for the run that it replaces.
func (c comparison) stranded() (entries []api.JobImpact) {
	for _, job := range c.after.Jobs() {
		tasks, why := c.after.Hopeless(job.ID)
		if tasks == 0 || why == "" {
			continue
		}
		earlier := job.ID
		if job.ID >= c.live.NextJob {
			earlier = c.live.Runs[job.Name].ID
		}
		if _, whyBefore := c.before.Hopeless(earlier); c.before.Job(earlier) != nil && whyBefore == "" {
			entry := c.entry(job)
			entry.Tasks, entry.Message = tasks, why
			setCharges(&entry, chargesOf(&c.after.Spec().Cluster, job.Spec))
			entries = append(entries, entry)
		}
	}
	return entries
}

// waitingReplacements names the running jobs whose new run does not start once the old one has gone,
// as when a job that is ahead in line takes its room. One that never fits has a warning already.
func (c comparison) waitingReplacements() []api.Warning {
	var waiting mistake
	for index, name := range c.actions.Start {
		old, next := c.live.job(c.live.Runs[name].ID), c.after.Job(c.live.NextJob+schema.JobID(index))
		wasRunning := old != nil && old.Verdict == "" && slices.ContainsFunc(old.Tasks, func(task schema.Task) bool { return task.State.HoldsRoom() })
		if !wasRunning || next == nil || next.HasStarted() || next.Deferred || next.Rolling != nil {
			continue
		}
		if _, why := c.after.Hopeless(next.ID); why == "" {
			waiting.add(jobAddress(name), "it is stopped at once, and its new run has to wait in line with the other jobs", "")
		}
	}
	return waiting.warnings()
}

func (c comparison) violations() (found []api.Violation) {
	violations := c.after.Violations()
	if len(violations) == 0 {
		return nil
	}
	known := setOf(c.before.Violations())
	for _, violation := range violations {
		if !known[violation] {
			found = append(found, api.Violation{Address: violation.Address.String(), Message: violation.Message})
		}
	}
	return found
}

// ignoredArguments names the jobs that change in place, and run on under an agent that cannot follow.
func (c comparison) ignoredArguments() []api.Warning {
	nodes := make(map[schema.NodeName]*schema.Node, len(c.live.Snapshot.Nodes))
	for index, node := range c.live.Snapshot.Nodes {
		nodes[node.Name] = &c.live.Snapshot.Nodes[index]
	}
	var labels []string
	for _, id := range slices.Sorted(maps.Keys(c.actions.Update)) {
		job := c.after.Job(id)
		if job == nil {
			continue
		}
		for _, need := range job.Spec.Needs() {
			isIgnoring := func(task schema.Task) bool {
				return task.State.HoldsRoom() && !nodes[task.Attempt.Node].Has(need.Feature)
			}
			if index := slices.IndexFunc(job.Tasks, isIgnoring); index >= 0 {
				labels = append(labels, fmt.Sprintf("%s (%s, on %s)", job.Label(), need.Argument, job.Tasks[index].Attempt.Node))
			}
		}
	}
	if len(labels) == 0 {
		return nil
	}
	return []api.Warning{{Address: string(schema.ClusterBlock), Message: fmt.Sprintf(
		"an older agent ignores an argument of %s, which takes effect only at the next placement: %s", counted(len(labels), "running job"), listed(labels))}}
}
