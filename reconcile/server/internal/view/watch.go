package view

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// revisionPrefix is followed by the count of the job's changes in this term.
func (r *Reader) revisionPrefix(id schema.JobID) string {
	return strconv.FormatInt(r.Term, 10) + "." + id.String() + "."
}

// Revision returns a job's present one.
func (r *Reader) Revision(id schema.JobID) api.Revision {
	return api.Revision(r.revisionPrefix(id) + strconv.FormatUint(r.Jobs.Changes(id).Count, 10))
}

// WatchedJob is SingleJob with as many tasks as a watch asks for.
func (r *Reader) WatchedJob(caller auth.Caller, job *schema.Job, watch api.JobWatch) (view api.Job) {
	switch changed, isKnown := r.tasksChangedAfter(job, watch); {
	case isKnown:
		view = r.jobWith(caller, job, changed)
		view.ChangedAfter = watch.After
	case watch.Brief:
		view = r.briefJob(caller, job)
	default:
		view = r.Job(caller, job)
	}
	view.DueEviction = r.dueEviction(job)
	return view
}

func (r *Reader) tasksChangedAfter(job *schema.Job, watch api.JobWatch) (_ []schema.Task, isKnown bool) {
	text, isOfThisTerm := strings.CutPrefix(string(watch.After), r.revisionPrefix(job.ID))
	count, err := strconv.ParseUint(text, 10, 64)
	if !watch.Changes || !isOfThisTerm || err != nil {
		return nil, false
	}
	positions, isKnown := r.Jobs.TasksChangedAfter(job.ID, count)
	return tasksAt(job, positions), isKnown
}

func tasksAt(job *schema.Job, positions []int) []schema.Task {
	return All(positions, func(position int) schema.Task { return job.Tasks[position] })
}

// shownPlaces is how many of the tasks that hold room a brief job has.
const shownPlaces = 3

// briefJob is Job with a summary of the tasks.
func (r *Reader) briefJob(caller auth.Caller, job *schema.Job) api.Job {
	summary := &api.TaskSummary{States: map[schema.TaskState]int{}}
	var shown []int
	var evicting, evicted lastEviction
	isUnreadyShown := !job.Spec.IsService()
	for position := range job.Tasks {
		task := &job.Tasks[position]
		if task.Attempt.Number == 0 {
			continue
		}
		summary.States[task.State]++
		switch {
		case task.State == schema.TaskStopping && scheduler.IsEvicted(&task.Attempt):
			evicting.add(position, evictionOf(&task.Attempt))
		case task.State == schema.TaskPending:
			evicted.add(position, lastEvictionOf(task))
		}
		if !task.State.HoldsRoom() {
			continue
		}
		summary.GPUs += task.Attempt.Resources[schema.GPU]
		isUnready := !isUnreadyShown && r.notReady(job, task) != ""
		if len(shown) < shownPlaces || isUnready {
			shown = append(shown, position)
			isUnreadyShown = isUnreadyShown || isUnready
		}
	}
	summary.Evicting, summary.Evicted = evicting.count, evicted.count
	shown = slices.Concat(shown, evicting.positions(), evicted.positions())
	slices.Sort(shown)
	view := r.jobWith(caller, job, tasksAt(job, slices.Compact(shown)))
	view.Summary = summary
	return view
}

// lastEviction counts evicted tasks, and knows the last of them.
type lastEviction struct {
	count, position int
	last            *api.Eviction
}

func (e *lastEviction) add(position int, eviction *api.Eviction) {
	if eviction == nil {
		return
	}
	e.count++
	if e.last == nil || eviction.At.After(e.last.At) {
		e.position, e.last = position, eviction
	}
}

func (e *lastEviction) positions() []int {
	if e.count == 0 {
		return nil
	}
	return []int{e.position}
}
