package reconcile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// comparison is a cluster's future without a change, and with it.
type comparison struct {
	live          Live
	before, after *projection
}

func compare(live Live, desired *schema.Spec, actions Actions) comparison {
	return comparison{live, project(live, nil), project(live, applying(live, desired, actions))}
}

// impactOf also returns warnings of what is to come later.
func impactOf(live Live, desired *schema.Spec, actions Actions) (api.Impact, []api.Warning) {
	impact := api.Impact{
		Starts: []api.JobImpact{}, Evictions: []api.JobImpact{}, Stops: []api.JobImpact{}, Stranded: []api.JobImpact{},
		Violations: []api.Violation{}, Moves: append([]api.Move{}, actions.Moves...),
	}
	if !actions.Changed {
		return impact, nil
	}
	c := compare(live, desired, actions)
	impact.Starts = c.describe(beyond(c.after.placed, c.before.placed))
	impact.Evictions = c.evictions()
	impact.Stops = c.describe(beyond(c.after.stoppedFor(schema.StopCancelled, schema.StopSurplus, schema.StopTimeLimit), c.before.stopped))
	impact.Stranded = append(impact.Stranded, c.stranded()...)
	impact.Violations = append(impact.Violations, c.violations()...)
	return impact, c.laterEvictions()
}

func (c comparison) evictions() []api.JobImpact {
	return c.describe(beyond(c.after.stoppedFor(schema.StopEvicted), c.before.stopped))
}

func (c comparison) entry(job *schema.Job) api.JobImpact {
	entry := api.JobImpact{Job: job.Label(), Queue: job.Spec.Queue, User: job.Spec.User, Nodes: []schema.NodeName{}}
	if job.ID < c.live.NextJob {
		entry.ID = new(job.ID)
	}
	return entry
}

// describe has an entry for each job of some attempts in the future with the change.
func (c comparison) describe(attempts []projected) []api.JobImpact {
	entries := []api.JobImpact{}
	for _, group := range byJob(attempts) {
		entry, tasks := c.entry(c.after.jobs[group[0].id.Job]), map[int]bool{}
		entry.Resources = group[0].Resources
		for _, attempt := range group {
			age := max(c.live.Now.Sub(attempt.PlacedAt), 0)
			tasks[attempt.id.Task], entry.Nodes = true, append(entry.Nodes, attempt.Node)
			entry.RunningFor = max(entry.RunningFor, schema.Duration(age.Truncate(time.Second)))
			entry.GPUHoursLost += age.Hours() * float64(attempt.Resources[schema.GPU]) / float64(schema.Whole)
		}
		if stop := group[0].Stop; stop != nil {
			entry.Message = strings.TrimPrefix(stop.Message, scheduler.EvictedPrefix)
		}
		slices.Sort(entry.Nodes)
		entry.Tasks, entry.Nodes, entry.GPUHoursLost = len(tasks), slices.Compact(entry.Nodes), math.Round(entry.GPUHoursLost*1000)/1000
		entries = append(entries, entry)
	}
	return entries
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
			entry.Tasks, entry.Resources, entry.Message = tasks, c.after.Spec().Cluster.Charge(job.Spec.Resources), why
			entries = append(entries, entry)
		}
	}
	return entries
}

func (c comparison) violations() (found []api.Violation) {
	known := setOf(c.before.Violations())
	for _, violation := range c.after.Violations() {
		if !known[violation] {
			found = append(found, api.Violation{Address: violation.Address.String(), Message: violation.Message})
		}
	}
	return found
}

// laterEvictions names the jobs that only min_runtime shields. It uses both projections up.
func (c comparison) laterEvictions() []api.Warning {
	shield := c.after.Spec().Cluster.Preemption.MinRuntime
	if shield == 0 {
		return nil
	}
	for _, p := range []*projection{c.before, c.after} {
		unshielded := *p.Spec()
		unshielded.Cluster.Preemption.MinRuntime = 0
		p.Reconfigure(p.now, &unshielded, nil)
		p.stopped = nil
		p.settle(nil)
	}
	var labels []string
	for _, entry := range c.evictions() {
		labels = append(labels, entry.Job)
	}
	if labels == nil {
		return nil
	}
	return []api.Warning{{Address: string(schema.ClusterBlock), Message: fmt.Sprintf(
		"once their min_runtime of %s has passed, this change can evict %s: %s", shield, counted(len(labels), "more job"), listed(labels))}}
}

// checkEvictions refuses an apply that would now evict more jobs than it may.
func checkEvictions(live Live, request api.ApplyRequest, actions Actions) error {
	if !actions.Changed {
		return nil
	}
	c := comparison{live: live, after: project(live, applying(live, request.Spec, actions))}
	if len(c.after.stoppedFor(schema.StopEvicted)) == 0 {
		return nil
	}
	c.before = project(live, nil)
	approved := setOf(request.MayEvict)
	var others []string
	for _, entry := range c.evictions() {
		if entry.ID != nil && !approved[*entry.ID] {
			others = append(others, describeJob(c.after.jobs[*entry.ID]))
		}
	}
	if len(others) <= request.MaxEvictions {
		return nil
	}
	message := fmt.Sprintf("it would now evict %s that the plan did not name: %s. Plan again", counted(len(others), "job"), listed(others))
	if request.MaxEvictions > 0 {
		message = fmt.Sprintf("it would evict %s, and may evict %d: %s", counted(len(others), "job"), request.MaxEvictions, listed(others))
	}
	return &api.Error{Code: api.WouldEvict, Message: "nothing was applied, since " + message}
}
