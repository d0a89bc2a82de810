package scheduler_test

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// declare gives a declared job a new run. It rolls if some older run has no verdict.
func (w *world) declare(name schema.JobName, spec schema.JobSpec) {
	if !slices.ContainsFunc(w.RunsOf(name), func(run *schema.Job) bool { return run.Verdict == "" }) {
		w.submit(name, spec, true)
		return
	}
	w.lastID++
	w.Submit(schema.Job{ID: w.lastID, Name: name, Declared: true, Spec: new(w.Spec().CanonicalJob(spec)), SubmittedAt: w.now, Rolling: &schema.Rolling{Since: w.now}})
}

// start reports that some attempts run, and with isReady that they have passed their test.
func (w *world) start(ids []schema.AttemptID, isReady bool) {
	for _, id := range ids {
		w.Started(id, w.now)
		if isReady {
			w.Ready(w.now, id)
		}
	}
}

// roll plays a step in the life of one service: a new run, or news of its tasks.
func (w *world) roll(d dice.Dice) {
	const name = "web"
	if len(w.RunsOf(name)) == 0 || d.Chance(10) {
		w.declare(name, d.Service(w.Spec()))
		return
	}
	for _, id := range w.holding(func(job *schema.Job, _ *schema.Task) bool { return job.Name == name && d.Chance(70) }) {
		if job := w.Job(id.Job); job.Tasks[id.Task].State == schema.TaskStopping {
			w.exit(id, schema.ExitStopped, 143)
		} else {
			w.start([]schema.AttemptID{id}, job.Spec.Ready != nil)
		}
	}
}

// isSuperseded reports whether a job is a declared one's run that is not the newest, which no apply changes.
func isSuperseded(job *schema.Job, jobs []*schema.Job) bool {
	return job.Declared && slices.ContainsFunc(jobs, func(other *schema.Job) bool { return other.Declared && other.Name == job.Name && other.ID > job.ID })
}
