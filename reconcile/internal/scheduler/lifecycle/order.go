package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// News of an end travels one step at a time. It is written at once into the records of the jobs that
// wait for it, which need nothing else from then on. Those that it dooms are only put up for Review,
// which ends them and so makes more news. A long chain thus needs no recursion, and can be spread over rounds.

// Await has a job wait for its begin and for some runs, in place of those that it waited for.
// It takes in what has become of them so far. One that is neither live nor Ended is yet to be submitted.
func Await(c *cluster.Cluster, now time.Time, j *cluster.Job, dependencies []schema.Dependency) {
	ended := map[schema.JobID]*schema.Job{}
	for _, dependency := range dependencies {
		ended[dependency.Job] = dependency.Ended
	}
	before := j.TaskPredecessors()
	c.SetDependencies(j, merged(j, dependencies))
	if after := j.TaskPredecessors(); !slices.Equal(before, after) {
		for position, task := range j.Tasks[:min(len(j.Tasks), j.Spec.Replicas)] {
			if task.Attempt.Number == 0 && (task.State == schema.TaskPending || task.Missed != 0) {
				c.SetAwaits(j, position, after)
			}
		}
	}
	for position, dependency := range j.Dependencies {
		if other := cmp.Or(c.Record(dependency.Job), ended[dependency.Job]); other != nil {
			observe(c, j, position, other)
		}
	}
	if !j.HasStarted() {
		c.SetDeferred(now, j, isHeldBack(now, j))
	}
}

// merged returns the dependencies that a job is to have, with what it knows of those that it has already.
// Once it has started, it is too late for any but those of single tasks to change.
func merged(j *cluster.Job, wanted []schema.Dependency) (dependencies []schema.Dependency) {
	hasStarted, known := j.HasStarted(), map[schema.Dependency]schema.Dependency{}
	for _, dependency := range j.Dependencies {
		known[schema.Dependency{Requires: dependency.Requires, Job: dependency.Job}] = dependency
		if hasStarted && dependency.Requires != schema.AfterTask {
			dependencies = append(dependencies, dependency)
		}
	}
	for _, dependency := range wanted {
		dependency.Ended = nil
		if !hasStarted || dependency.Requires == schema.AfterTask {
			dependencies = append(dependencies, cmp.Or(known[schema.Dependency{Requires: dependency.Requires, Job: dependency.Job}], dependency))
		}
	}
	return dependencies
}

// isHeldBack reports whether a job that has not started has anything left to wait for.
func isHeldBack(now time.Time, j *cluster.Job) bool {
	return j.Spec.Begin.IsAfter(now) || slices.ContainsFunc(j.Dependencies, schema.Dependency.Blocks) || j.ReadyTasks() == 0 && j.Rolling == nil
}

// Reconsider makes a deferred job eligible once it has nothing left to wait for.
func Reconsider(c *cluster.Cluster, now time.Time, j *cluster.Job) {
	if j.Deferred {
		c.SetDeferred(now, j, isHeldBack(now, j))
	}
}

// Announce tells the jobs that wait for one that it has finished.
func Announce(c *cluster.Cluster, now time.Time, ended *schema.Job) {
	for _, j := range c.Dependants(ended.ID) {
		for position, dependency := range j.Dependencies {
			if dependency.Job == ended.ID {
				observe(c, j, position, ended)
			}
		}
		Reconsider(c, now, j)
	}
}

// observe brings one of a job's dependencies up to date with the run that it names. The first outcome stands.
func observe(c *cluster.Cluster, j *cluster.Job, position int, other *schema.Job) {
	dependency := j.Dependencies[position]
	if dependency.Outcome == "" && other.Finished() {
		dependency.Outcome = other.Verdict
		if broken, isBroken := other.BrokenDependency(); isBroken && broken.Outcome != "" {
			dependency.Cause = cmp.Or(broken.Cause, broken.End())
		}
		c.SetOutcome(j, position, dependency)
	}
	if dependency.Requires == schema.AfterTask {
		for task := range j.Spec.Replicas {
			observeTask(c, j, task, other)
		}
	}
}

// observeTask releases or cancels one of a job's tasks, if the same task of another job has ended for good.
func observeTask(c *cluster.Cluster, j *cluster.Job, position int, other *schema.Job) {
	state := schema.TaskPending
	if theirs, exists := other.Spec.MatchingTask(j.Spec, position); exists && theirs < len(other.Tasks) {
		state = other.Tasks[theirs].State
	}
	if j.IsExcusedFrom(other, position) {
		state = schema.TaskSucceeded
	}
	mayRunAgain := other.Spec.IsGang() || state == schema.TaskPending || state.HoldsRoom()
	if j.Verdict != "" || mayRunAgain && !other.Finished() {
		return
	}
	c.GrowTasks(j, position+1)
	switch task := &j.Tasks[position]; {
	case task.State != schema.TaskPending || !slices.Contains(task.Awaits, other.ID):
	case state == schema.TaskSucceeded:
		c.SetAwaits(j, position, slices.DeleteFunc(slices.Clone(task.Awaits), func(id schema.JobID) bool { return id == other.ID }))
	default:
		c.Miss(j, position, other.ID)
	}
}

// TaskEnded tells the jobs that wait for some tasks what has become of them, and ends their job if no other is left.
func TaskEnded(c *cluster.Cluster, now time.Time, ended *cluster.Job, positions ...int) {
	if !ended.Spec.IsGang() {
		for _, j := range c.TaskDependants(ended.ID) {
			for _, position := range positions {
				if own, exists := j.Spec.MatchingTask(ended.Spec, position); exists {
					observeTask(c, j, own, ended.Job)
				}
			}
			Reconsider(c, now, j)
		}
	}
	finishIfDone(c, now, ended)
}

// Review cancels the jobs whose conditions can no longer be met, down whole chains. It looks at so many
// at most, and returns how many it did.
func Review(c *cluster.Cluster, now time.Time, most int) (reviewed int) {
	if most <= 0 {
		return 0
	}
	for j, missed := range c.Reviews() {
		if at := slices.IndexFunc(j.Dependencies, schema.Dependency.IsBroken); at >= 0 && j.Verdict == "" {
			Conclude(c, now, j, schema.JobCancelled, j.Dependencies[at].WhyBroken())
		} else {
			TaskEnded(c, now, j, missed...)
		}
		reviewed++
		if reviewed == most {
			break
		}
	}
	return reviewed
}

// describeMissed says which of a job's tasks were cancelled for another job's, or returns "".
func describeMissed(j *cluster.Job) string {
	count := 0
	for position := range j.Tasks {
		if j.Tasks[position].Missed != 0 {
			count++
		}
	}
	broken, isBroken := j.BrokenDependency()
	if count == 0 || !isBroken {
		return ""
	}
	return fmt.Sprintf("%d of %s did not run, since the same task of %s did not succeed", count, words.Count(j.Spec.Replicas, "task"), broken.Label())
}
