package reconcile

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// queuedJobs returns the declared jobs as a plan shows them: each names its queue.
func queuedJobs(spec *schema.Spec) map[schema.JobName]schema.JobSpec {
	jobs, defaultQueue := make(map[schema.JobName]schema.JobSpec, len(spec.Jobs)), spec.DefaultQueue()
	for name, job := range spec.Jobs {
		job.Queue = cmp.Or(job.Queue, defaultQueue)
		jobs[name] = job
	}
	return jobs
}

// jobComparer compares declared jobs by their effective values, each under its own configuration.
// So writing out a default is no change, and a new default is one.
type jobComparer struct {
	live, desired *schema.Spec
	// sameDefaults says that nothing has changed that a job could inherit.
	sameDefaults bool
}

func newJobComparer(live, desired *schema.Spec) jobComparer {
	return jobComparer{live, desired, reflect.DeepEqual(live.Cluster, desired.Cluster) && reflect.DeepEqual(live.Queues, desired.Queues)}
}

// diff returns the arguments whose effective values differ. One that the block changes shows as
// it is written, and one that follows from another block shows its effective values.
func (c jobComparer) diff(name schema.JobName) []argumentChange {
	before, after := c.live.Jobs[name], c.desired.Jobs[name]
	if c.sameDefaults && reflect.DeepEqual(before, after) {
		return nil
	}
	before, after = withResourcesInRoles(before), withResourcesInRoles(after)
	if tasksInParallel(before.MaxParallel, after.Replicas) == tasksInParallel(after.MaxParallel, after.Replicas) {
		before.MaxParallel = after.MaxParallel
	}
	changes := diffValues(c.live.EffectiveJob(before), c.desired.EffectiveJob(after))
	limited := c.newMemoryLimits(before, after)
	if len(changes) == 0 && len(limited) == 0 {
		return nil
	}
	written := byPath(diffValues(c.live.CanonicalJob(before), c.desired.CanonicalJob(after)))
	// With the defaults held still, what differs is the block's own doing.
	edited := byPath(diffValues(c.live.EffectiveJob(before), c.live.EffectiveJob(after)))
	replacing := schema.ReplacesJob
	if before.IsGang() || after.IsGang() {
		replacing |= schema.ReplacesGang
	}
	for index, change := range changes {
		own, isWritten := written[change.Path]
		if _, isEdited := edited[change.Path]; isWritten && isEdited {
			own.ForcesReplacement = !own.isDescription && schema.TraitsOf(own.Path).Has(replacing)
			changes[index] = own
		} else {
			changes[index].isInherited = true
		}
	}
	for _, path := range limited {
		if !slices.ContainsFunc(changes, func(a argumentChange) bool { return a.Path == path }) {
			changes = append(changes, written[path])
		}
	}
	return changes
}

// withResourcesInRoles moves what a job asks for into its roles, since only that is what a task gets.
func withResourcesInRoles(job schema.JobSpec) schema.JobSpec {
	if len(job.Roles) == 0 {
		return job
	}
	requests := map[schema.RoleName]schema.Amount{}
	for _, group := range job.TaskGroups() {
		requests[group.Role] = group.Spec.Resources
	}
	job.Resources = nil
	return job.WithRoles(func(name schema.RoleName, role *schema.Role) { role.Resources = requests[name] })
}

// newMemoryLimits returns the path of each memory for which changesMemoryLimit holds.
func (c jobComparer) newMemoryLimits(before, after schema.JobSpec) (paths []string) {
	for _, group := range after.TaskGroups() {
		earlier, stays := before.Roles[group.Role]
		if group.Role == "" {
			earlier.Resources, stays = before.Resources, len(before.Roles) == 0
		}
		if stays && c.changesMemoryLimit(schema.JobSpec{Resources: earlier.Resources}, *group.Spec) {
			paths = append(paths, group.Role.Path("resources.memory"))
		}
	}
	return paths
}

// changesMemoryLimit covers memory that is written out at its default, or no longer is. The
// charge stays, but only memory that a job names is always its limit.
func (c jobComparer) changesMemoryLimit(before, after schema.JobSpec) bool {
	after = c.desired.CanonicalJob(after)
	unedited := schema.JobSpec{Queue: after.Queue, Resources: before.Resources}
	charged := c.desired.Cluster.Charge(after.Resources)[schema.Memory]
	was, _ := c.desired.MemoryLimitOf(&unedited, charged)
	now, _ := c.desired.MemoryLimitOf(&after, charged)
	return was != now
}

func tasksInParallel(maxParallel, replicas int) int {
	if maxParallel == 0 {
		return replicas
	}
	return min(maxParallel, replicas)
}

func byPath(changes []argumentChange) map[string]argumentChange {
	index := make(map[string]argumentChange, len(changes))
	for _, change := range changes {
		index[change.Path] = change
	}
	return index
}
