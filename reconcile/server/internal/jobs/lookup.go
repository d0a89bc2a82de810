package jobs

import (
	"cmp"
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

// Changes returns the signal that each commit of a change to a job raises. An archived job has no more changes.
func (x *Index) Changes(id schema.JobID) *round.Signal {
	if known := x.entries[id]; known != nil {
		return &known.changes
	}
	return new(round.Signal)
}

// TasksChangedAfter returns the positions of a job's tasks that have changed since its signal had some count.
// It returns false for a job that is not in memory.
func (x *Index) TasksChangedAfter(id schema.JobID, count uint64) (positions []int, isKnown bool) {
	known := x.entries[id]
	if known == nil || count > known.changes.Count {
		return nil, false
	}
	for position, changedAt := range known.taskChanges {
		if changedAt > count {
			positions = append(positions, position)
		}
	}
	return positions, true
}

// Get returns a live or finished job that is in memory, or nil.
func (x *Index) Get(id schema.JobID) *schema.Job {
	if known := x.entries[id]; known != nil && known.finished != nil {
		return known.finished
	}
	return x.scheduler.Job(id)
}

// Lookup is Get for any job. Like every lookup, it may return ErrInArchive.
func (x *Index) Lookup(id schema.JobID) (*schema.Job, error) {
	if job := x.Get(id); job != nil || id == 0 {
		return job, nil
	}
	return x.ask(question{id: id}, 0, func(*schema.Job) bool { return true })
}

// Find returns the job that an id or a name refers to. Anyone can pick a name,
// so it means other users' jobs only if the caller has none of that name. A task finds only the jobs that it reaches.
func (x *Index) Find(caller auth.Caller, reference string) (*schema.Job, error) {
	if id, err := schema.ParseJobID(reference); err == nil {
		job, err := x.Lookup(id)
		if job != nil {
			err = caller.CheckReaches(job)
		}
		if err != nil {
			return nil, err
		}
		if job != nil {
			return job, nil
		}
	}
	name := schema.JobName(reference)
	own := []question{{name: name, user: caller.Name}}
	if caller.Role != api.UserRole {
		own = append(own, question{name: name, isDeclared: true})
	}
	job, err := x.findNamed(name, own, func(job *schema.Job) bool {
		return caller.Reaches(job) && (caller.Owns(job) || job.Declared && caller.Role != api.UserRole)
	})
	if job == nil && err == nil {
		job, err = x.findNamed(name, []question{{name: name, isAnyones: true}}, caller.Reaches)
	}
	if job == nil && err == nil {
		err = api.Errorf(api.NotFound, "there is no job %.300q", reference)
	}
	return job, err
}

// findNamed returns the live job of a name that passes a test, or else the newest such job, or nil.
// It asks the archive the given questions, so every job that passes must match one of them.
func (x *Index) findNamed(name schema.JobName, questions []question, accepts func(*schema.Job) bool) (newest *schema.Job, _ error) {
	var live []schema.JobID
	for id := range x.named[name] {
		switch job := x.Get(id); {
		case !accepts(job):
		case x.entries[id].finished == nil:
			live = append(live, id)
		case newest == nil || id > newest.ID:
			newest = job
		}
	}
	switch {
	case len(live) == 1:
		return x.Get(live[0]), nil
	case slices.Contains(live, x.runs[name]):
		return x.Get(x.runs[name]), nil
	case len(live) > 1:
		slices.Sort(live)
		return nil, api.Errorf(api.Conflict, "%d live jobs are named %s: use one of the ids %s", len(live), name, listIDs(live))
	case name == "":
		return nil, nil
	}
	for _, asked := range questions {
		archived, err := x.ask(asked, cmp.Or(newest, new(schema.Job)).ID, accepts)
		if err != nil {
			return nil, err
		}
		newest = cmp.Or(archived, newest)
	}
	return newest, nil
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

// IDs returns those of the live jobs, or of all in memory, in no order.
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
	counts := x.archive.CountByState()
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
