package cluster

import (
	"slices"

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
	j.Base, j.Variants = j, whole.self[:]
	if settings.variants != nil {
		j.Variants = make([]*Job, len(settings.variants))
		for rank, variant := range settings.variants {
			j.Variants[rank] = &Job{record, variant, j.jobState}
		}
	}
	return j
}

// Is reports whether both are one job, or variants of it.
func (j *Job) Is(other *Job) bool { return j.jobState == other.jobState }

// Variant returns that of the attempt's job which would be charged the same for its task, or else the job.
func (a *Attempt) Variant() *Job {
	for _, variant := range a.Job.Variants {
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
	if len(j.Variants) == 1 {
		return j.Variants[0]
	}
	return j.Variants[max(slices.IndexFunc(j.Variants, suits), 0)]
}
