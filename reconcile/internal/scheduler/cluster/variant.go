package cluster

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// What a job is charged can depend on where it goes: on the type of the GPUs there, or on their memory.
// Such a job has a variant for each Choice. A variant is the same job with other Settings, so
// every rule can ask about one as about any job whose charge is fixed. Only variants are placed.
// A job with no choice to make is its own only variant.

// newJob puts a job in one piece of memory, since scans of all jobs wait mostly for that.
func newJob(record *schema.Job, settings *Settings) *Job {
	whole := new(struct {
		job   Job
		state jobState
		self  [1]*Job
	})
	j := &whole.job
	*j = Job{record, settings, &whole.state}
	whole.self[0] = j
	j.Base = j
	if len(settings.choices) == 0 {
		j.variantJobs = whole.self[:]
	}
	return j
}

// Variants returns the ways in which the job can be placed, by rank. Most of a backlog is never asked for them.
func (j *Job) Variants() []*Job {
	if j.variantJobs == nil {
		for _, settings := range j.Base.allVariants() {
			j.variantJobs = append(j.variantJobs, &Job{j.Job, settings, j.jobState})
		}
	}
	return j.variantJobs
}

// CountVariants is len(j.Variants()).
func (j *Job) CountVariants() int { return max(len(j.Base.choices), 1) }

// Outline returns the shape of a variant, and a job that differs from the variant in no more than that and its rank.
// It spares the making of variants that differ only in type.
func (j *Job) Outline(rank int) (Shape, *Job) {
	if base := j.Base; base.differsOnlyInType && len(base.choices) > 0 {
		return base.Class.shapeWith(base.choices[rank].axis), base
	}
	variant := j.Variants()[rank]
	return variant.Class.Shape(), variant
}

// NeedOfAllTypes returns a need that covers every variant's. It does so only for a single task whose
// variants differ in nothing but the type of GPU.
func (j *Job) NeedOfAllTypes() (need vector.Vector, isSuch bool) {
	if !j.differsOnlyInType || j.Class.Tasks > 1 || len(j.choices) == 0 {
		return nil, false
	}
	need = slices.Clone(j.Class.Total)
	for _, choice := range j.choices {
		need[choice.axis] = need[vector.GPU]
	}
	return need, true
}

// Is reports whether both are one job, or variants of it.
func (j *Job) Is(other *Job) bool { return j.jobState == other.jobState }

// Variant returns that of the attempt's job which would be charged the same for its task, or else the job.
func (a *Attempt) Variant() *Job {
	for _, variant := range a.Job.Variants() {
		if slices.Equal(variant.Role(a.Role).Class.Need(), a.Need) {
			return variant
		}
	}
	return a.Job
}

// variantFor returns the variant that some stored room is for. If none suits it any more, the next pass gives it up.
func (c *Cluster) variantFor(j *Job, allocations []schema.Allocation) *Job {
	suits := func(variant *Job) bool {
		for index := range allocations {
			class := variant.RoleOf(index).Class
			if !slices.Equal(class.Need(), c.needOf(&allocations[index])) || class.AnswerOf(c.Nodes[allocations[index].Node]).FailedClause >= 0 {
				return false
			}
		}
		return true
	}
	variants := j.Variants()
	if len(variants) == 1 {
		return variants[0]
	}
	return variants[max(slices.IndexFunc(variants, suits), 0)]
}
