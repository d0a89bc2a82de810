package reconcile

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// rerunsOf returns the declared jobs that were cancelled for one that now gets a new run, down whole
// chains. They have never started, so they get a new run too. Each has the name of that other job.
func rerunsOf(live Live, desired *schema.Spec, starting []schema.JobName) map[schema.JobName]schema.JobName {
	cancelledFor := map[schema.JobName][]schema.JobName{}
	for name, run := range live.Runs {
		if other, isCancelled := run.cancelledFor(); isCancelled && awaits(desired, name, other.Name) && !live.Snapshot.Spec.PreventDestroy[jobAddress(name)] {
			cancelledFor[other.Name] = append(cancelledFor[other.Name], name)
		}
	}
	reruns, isStarting := map[schema.JobName]schema.JobName{}, setOf(starting)
	for next := slices.Clone(starting); len(next) > 0; next = next[1:] {
		for _, name := range cancelledFor[next[0]] {
			if !isStarting[name] {
				reruns[name] = next[0]
				next = append(next, name)
			}
		}
	}
	return reruns
}

// awaits reports whether the block of one declared job names another.
func awaits(spec *schema.Spec, name, other schema.JobName) bool {
	block := spec.Jobs[name]
	for _, reference := range block.Awaited() {
		if schema.JobName(reference) == other {
			return true
		}
	}
	return false
}

// cancelledFor returns the dependency for which a run was cancelled before it had started, if it was.
func (r Run) cancelledFor() (schema.Dependency, bool) {
	if r.Finished == nil || r.Verdict != schema.JobCancelled || r.Finished.HasStarted() {
		return schema.Dependency{}, false
	}
	return r.Finished.BrokenDependency()
}

// newestRuns holds the run of each declared job as an apply leaves it. A live one has only its id and its name.
type newestRuns map[schema.JobName]*schema.Job

func newestRunsOf(live Live, actions Actions) newestRuns {
	runs := make(newestRuns, len(live.Runs))
	for name, run := range live.Runs {
		runs[name] = run.Finished
		if run.Finished == nil {
			runs[name] = &schema.Job{ID: run.ID, Name: name}
		}
	}
	for index, name := range actions.Start {
		runs[name] = &schema.Job{ID: live.NextJob + schema.JobID(index), Name: name}
	}
	return runs
}

func (r newestRuns) dependenciesOf(spec *schema.JobSpec) (dependencies []schema.Dependency) {
	for requirement, reference := range spec.Awaited() {
		dependencies = append(dependencies, r[schema.JobName(reference)].DependencyOn(requirement))
	}
	return dependencies
}

// relink has each declared run that stays wait for what its block now says, and for the newest runs.
// A submitted job that waits for a run that is replaced waits for the new one.
func (r newestRuns) relink(s *scheduler.Scheduler, live Live, actions Actions) {
	for _, name := range slices.Sorted(maps.Keys(live.Runs)) {
		job := s.Job(live.Runs[name].ID)
		if job != nil && job.Verdict == "" && (job.Deferred || job.Spec.Begin != 0 || job.Spec.CountAwaited()+len(job.Dependencies) > 0) {
			s.Await(live.Now, job.ID, r.dependenciesOf(job.Spec))
		}
	}
	for _, name := range actions.Start {
		old := live.Runs[name]
		if old.Verdict != "" {
			continue
		}
		for _, job := range s.Dependants(old.ID) {
			dependencies := slices.Clone(job.Dependencies)
			for index, dependency := range dependencies {
				if dependency.Job == old.ID {
					dependencies[index] = r[name].DependencyOn(dependency.Requires)
				}
			}
			s.Await(live.Now, job.ID, dependencies)
		}
	}
}

// lostJobs holds the jobs that a change keeps from succeeding, each with when it ends.
type lostJobs map[schema.JobID]time.Time

// lossesAtOnce returns those that the change cancels or cuts short, and an entry for each declared job that
// it has wait for what can no longer happen. The clock must not have moved.
func (c comparison) lossesAtOnce() (lost lostJobs, entries []api.JobImpact) {
	lost = lostJobs{}
	for _, cancellation := range c.actions.Cancel {
		if job := c.live.job(cancellation.ID); job != nil && job.Verdict == "" {
			lost[job.ID] = c.live.Now
		}
	}
	for _, attempt := range c.cutShort() {
		lost[attempt.id.Job] = attempt.Stop.At
	}
	for _, id := range slices.Sorted(maps.Keys(c.after.jobs)) {
		job, anyway := c.after.jobs[id], c.before.jobs[id]
		broken, isBroken := job.BrokenDependency()
		if isBroken && job.Declared && job.Verdict == schema.JobCancelled && lost[id].IsZero() && (anyway == nil || anyway.Verdict == "") {
			lost[id] = c.live.Now
			entries = append(entries, c.lostEntry(job, broken, c.live.Now))
		}
	}
	return lost, entries
}

// lostDependants returns the jobs that wait for the success of a lost one, down whole chains.
// Their own end is named by no change, so it needs approval.
func (c comparison) lostDependants(lost lostJobs, expiries []api.JobImpact) (entries []api.JobImpact) {
	for _, entry := range expiries {
		if entry.ID != nil {
			lost[*entry.ID] = entry.DueIn.After(c.live.Now)
		}
	}
	for _, attempt := range c.evicted() {
		if c.jobOf(attempt).Spec.OnEvict == schema.FailOnEvict {
			lost[attempt.id.Job] = attempt.Stop.At
		}
	}
	if len(lost) == 0 {
		return nil
	}
	needing := c.needingSuccess()
	for next := slices.Sorted(maps.Keys(lost)); len(next) > 0; next = next[1:] {
		for _, need := range needing[next[0]] {
			if _, isListed := lost[need.job.ID]; !isListed {
				lost[need.job.ID] = lost[next[0]]
				next = append(next, need.job.ID)
				entry := c.lostEntry(need.job, need.dependency, lost[need.job.ID])
				entry.NeedsApproval = true
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// need is one job's dependency on the success of another.
type need struct {
	job        *schema.Job
	dependency schema.Dependency
}

// needingSuccess returns, for each job, the jobs of today that still need it to succeed once the change is made.
func (c comparison) needingSuccess() map[schema.JobID][]need {
	needing := map[schema.JobID][]need{}
	for index := range c.live.Snapshot.Jobs {
		job := &c.live.Snapshot.Jobs[index]
		if job.Verdict != "" || slices.ContainsFunc(job.Dependencies, schema.Dependency.IsBroken) {
			continue
		}
		if changed := c.after.jobs[job.ID]; changed != nil {
			job = changed
		}
		for _, dependency := range job.Dependencies {
			if dependency.Requires.NeedsSuccess() && !dependency.IsMet() {
				needing[dependency.Job] = append(needing[dependency.Job], need{job, dependency})
			}
		}
	}
	return needing
}

func (c comparison) lostEntry(job *schema.Job, dependency schema.Dependency, at time.Time) api.JobImpact {
	entry := c.entry(job)
	entry.Tasks, entry.DueIn = job.Spec.Replicas, c.dueIn(at)
	setCharges(&entry, chargesOf(&c.desired.Cluster, job.Spec))
	entry.Message = "it waits for " + dependency.Goal() + ", which can no longer happen"
	return entry
}

// withDependants adds to some stranded jobs those that wait for them, down whole chains.
func (c comparison) withDependants(stranded []api.JobImpact) []api.JobImpact {
	isListed := map[schema.JobID]bool{}
	var next []schema.JobID
	for _, entry := range stranded {
		if entry.ID != nil {
			isListed[*entry.ID] = true
			next = append(next, *entry.ID)
		}
	}
	for ; len(next) > 0; next = next[1:] {
		for _, job := range c.after.Dependants(next[0]) {
			at := slices.IndexFunc(job.Dependencies, func(d schema.Dependency) bool { return d.Job == next[0] })
			if isListed[job.ID] || !job.Deferred || job.ID >= c.live.NextJob {
				continue
			}
			isListed[job.ID] = true
			next = append(next, job.ID)
			entry := c.entry(job)
			entry.Tasks, entry.Message = job.Spec.Replicas, "it waits for "+job.Dependencies[at].Label()+", which is stranded"
			setCharges(&entry, chargesOf(&c.desired.Cluster, job.Spec))
			stranded = append(stranded, entry)
		}
	}
	return stranded
}

// evictionsAfterOthers warns of each new job that waits for others, and would evict if it did not. No timer tells
// when that comes, nor who runs then. It leaves the future with the change of no use.
func (c comparison) evictionsAfterOthers() (warnings []api.Warning) {
	waiting := map[schema.JobID]schema.JobName{}
	for index, name := range c.actions.Start {
		id := c.live.NextJob + schema.JobID(index)
		if job := c.after.Job(id); job != nil && job.Deferred && len(job.Dependencies) > 0 {
			waiting[id] = name
			c.after.Await(c.after.now, id, nil)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	known := len(c.after.stopped)
	c.after.settle(nil, "")
	c.after.liftDelays()
	victims := map[schema.JobID][]string{}
	for _, attempts := range byJob(c.after.stopped[known:]) {
		if first := attempts[0]; waiting[first.Stop.For] != "" && first.id.Job < c.live.NextJob {
			victims[first.Stop.For] = append(victims[first.Stop.For], describeJob(c.after.jobs[first.id.Job]))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(victims)) {
		warnings = append(warnings, api.Warning{
			Address: jobAddress(waiting[id]).String(),
			Message: "once the jobs that it waits for have ended it may evict, which no guard counts. Today its victims would be " + listed(victims[id]),
		})
	}
	return warnings
}

// keepDrift takes back the claim that a plan mends a job whose new run it cancels at once.
func keepDrift(plan *api.Plan) {
	plan.MendedDrift = slices.DeleteFunc(plan.MendedDrift, func(mended api.Drift) bool {
		isLost := slices.ContainsFunc(plan.Impact.Stops, func(stop api.JobImpact) bool {
			return stop.ID == nil && jobAddress(schema.JobName(stop.Job)).String() == mended.Address
		})
		if isLost {
			plan.Drift = append(plan.Drift, mended)
		}
		return isLost
	})
}
