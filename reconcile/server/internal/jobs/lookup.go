package jobs

import (
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

// NextID returns the id that the next job will get.
func (x *Index) NextID() schema.JobID { return x.nextID }

// LiveRecords counts the live jobs and their tasks.
func (x *Index) LiveRecords() int { return x.liveRecords }

// Changes returns the signal that each commit of a change to a stored job raises.
func (x *Index) Changes(id schema.JobID) *round.Signal { return &x.entries[id].changes }

// Get returns a live or finished job, or nil.
func (x *Index) Get(id schema.JobID) *schema.Job {
	if known := x.entries[id]; known != nil && known.finished != nil {
		return known.finished
	}
	return x.scheduler.Job(id)
}

// Find returns the job that an id or a name refers to. Anyone can pick a name,
// so it means other users' jobs only if the caller has none of that name. A task finds only the jobs that it reaches.
func (x *Index) Find(caller auth.Caller, reference string) (*schema.Job, error) {
	if id, err := schema.ParseJobID(reference); err == nil && x.entries[id] != nil {
		if err := caller.CheckReaches(x.Get(id)); err != nil {
			return nil, err
		}
		return x.Get(id), nil
	}
	name := schema.JobName(reference)
	ids := slices.Sorted(maps.Keys(x.named[name]))
	ids = slices.DeleteFunc(ids, func(id schema.JobID) bool { return !caller.Reaches(x.Get(id)) })
	if len(ids) == 0 {
		return nil, api.Errorf(api.NotFound, "there is no job %.300q", reference)
	}
	isOthers := func(id schema.JobID) bool {
		return !caller.Owns(x.Get(id)) && (!x.Get(id).Declared || caller.Role == api.UserRole)
	}
	if own := slices.DeleteFunc(slices.Clone(ids), isOthers); len(own) > 0 {
		ids = own
	}
	live := slices.DeleteFunc(slices.Clone(ids), func(id schema.JobID) bool { return x.entries[id].finished != nil })
	switch {
	case len(live) == 0:
		return x.Get(ids[len(ids)-1]), nil
	case len(live) == 1:
		return x.Get(live[0]), nil
	case slices.Contains(live, x.runs[name]):
		return x.Get(x.runs[name]), nil
	default:
		return nil, api.Errorf(api.Conflict, "%d live jobs are named %s: use one of the ids %s", len(live), name, listIDs(live))
	}
}

func listIDs(ids []schema.JobID) string {
	const maxListed = 50
	var texts []string
	for _, id := range ids[:min(len(ids), maxListed)] {
		texts = append(texts, id.String())
	}
	if len(ids) > maxListed {
		texts = append(texts, "...")
	}
	return strings.Join(texts, ", ")
}

// IDs returns those of the live jobs, or of all, in no order.
func (x *Index) IDs(all bool) []schema.JobID {
	ids := make([]schema.JobID, 0, len(x.entries))
	for id, known := range x.entries {
		if all || known.finished == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// CurrentRuns returns the newest run of each job that the live configuration declares, in no order.
func (x *Index) CurrentRuns() (runs []*schema.Job) {
	for name := range x.scheduler.Spec().Jobs {
		if job := x.Get(x.runs[name]); job != nil {
			runs = append(runs, job)
		}
	}
	return runs
}

// IsCurrentRun reports whether a job is the newest run of one that the live configuration declares.
func (x *Index) IsCurrentRun(job *schema.Job) bool {
	_, declared := x.scheduler.Spec().Jobs[job.Name]
	return declared && x.runs[job.Name] == job.ID
}

// CountByState counts all jobs.
func (x *Index) CountByState() map[schema.JobState]int {
	counts := map[schema.JobState]int{}
	for id, known := range x.entries {
		if known.knownState == "" {
			known.knownState = x.Get(id).State()
		}
		counts[known.knownState]++
	}
	return counts
}

// AttemptNumbered returns nil for an attempt that is not on record. That of an event need not be
// the task's newest, which may have been placed in the same round.
func AttemptNumbered(task *schema.Task, number int) *schema.Attempt {
	if task.Attempt.Number == number {
		return &task.Attempt
	}
	if at := slices.IndexFunc(task.Earlier, func(earlier schema.Attempt) bool { return earlier.Number == number }); at >= 0 {
		return &task.Earlier[at]
	}
	return nil
}
