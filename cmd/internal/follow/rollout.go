package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// The pause between two looks at the jobs doubles from the first to the longest.
const (
	firstLookPause   = 50 * time.Millisecond
	longestLookPause = 2 * time.Second
)

// JobsBefore returns, just before an apply, the jobs that Rollout compares with: the live ones, and
// the finished arrays that it reopens, whose earlier tasks must not pass for the new ones.
func (f *Follower) JobsBefore(ctx context.Context, impact api.Impact) ([]api.Job, error) {
	jobs, err := f.client.LiveJobs(ctx)
	if err != nil {
		return nil, err
	}
	live := byID(jobs)
	for _, start := range impact.Starts {
		if start.ID != nil && live[*start.ID].ID == 0 {
			return f.client.AllJobs(ctx)
		}
	}
	return jobs, nil
}

// Rollout waits until the tasks that an apply evicts and stops are gone, and those that it starts
// run or have ended, and the services that it changes are ready. It does not wait for what a timer puts off.
// The plan is that of spec, and before is what JobsBefore returned.
func (f *Follower) Rollout(ctx context.Context, plan api.Plan, spec *schema.Spec, before []api.Job) error {
	earlier, told := byID(before), ""
	changed := servicesOf(plan, spec, earlier)
	for length := firstLookPause; ; length = min(2*length, longestLookPause) {
		var live []api.Job
		_, err := f.persist(ctx, func(bool) (_ api.Job, err error) {
			live, err = f.client.LiveJobs(ctx)
			return api.Job{}, err
		})
		if err != nil {
			return err
		}
		unready, err := changed.remainder(live, time.Now())
		if err != nil {
			return err
		}
		state := newRollout(plan.Impact, earlier, live)
		left, err := state.remainder()
		if err != nil {
			return err
		}
		left = cmp.Or(unready, left)
		if left == "" {
			return f.tellOfRollout(ctx, state)
		}
		if left != told {
			f.streams.Notef("Waiting for %s.", left)
			told = left
		}
		if err := pause(ctx, length); err != nil {
			return err
		}
	}
}

// tellOfRollout points out the starts that have already come to a bad end, and the evictions that have not begun.
func (f *Follower) tellOfRollout(ctx context.Context, last rollout) error {
	if len(last.impact.Starts) > 0 {
		var all []api.Job
		_, err := f.persist(ctx, func(bool) (_ api.Job, err error) {
			all, err = f.client.AllJobs(ctx)
			return api.Job{}, err
		})
		if err != nil {
			return err
		}
		state := newRollout(last.impact, last.earlier, all)
		var failed []api.Job
		for _, start := range last.impact.Starts {
			if job, found := state.find(start); found && job.State.Finished() && job.State != schema.JobSucceeded {
				failed = append(failed, job)
			}
		}
		if len(failed) == 1 {
			f.streams.Warnf("%s", render.Outcome(failed[0]))
		} else if len(failed) > 1 {
			f.streams.Warnf("%d of the jobs that started have already ended without success, as `clusterctl jobs --all` shows. The first: %s", len(failed), render.Outcome(failed[0]))
		}
	}
	if spared := last.spared(); len(spared) > 0 {
		f.streams.Notef("The plan has taken effect, apart from the eviction of %s, which has not begun.", render.JobNames(spared))
	} else {
		f.streams.Notef("The plan has taken effect.")
	}
	if later := last.laterStops(); len(later) > 0 {
		f.streams.Notef("A timer will still stop %s.", render.JobNames(later))
	}
	return nil
}

func byID(jobs []api.Job) map[schema.JobID]api.Job {
	index := make(map[schema.JobID]api.Job, len(jobs))
	for _, job := range jobs {
		index[job.ID] = job
	}
	return index
}

// rollout is how far an apply has got at one moment.
type rollout struct {
	impact       api.Impact
	earlier, now map[schema.JobID]api.Job
	// created holds the newest run of each declared job, if it came after all the earlier jobs.
	created map[string]schema.JobID
}

func newRollout(impact api.Impact, earlier map[schema.JobID]api.Job, jobs []api.Job) rollout {
	r := rollout{impact: impact, earlier: earlier, now: byID(jobs), created: map[string]schema.JobID{}}
	newest := schema.JobID(0)
	for id := range earlier {
		newest = max(newest, id)
	}
	for _, job := range jobs {
		if job.Declared && job.ID > newest {
			r.created[string(job.Name)] = job.ID
		}
	}
	return r
}

func (r rollout) find(entry api.JobImpact) (api.Job, bool) {
	id := r.created[entry.Job]
	if entry.ID != nil {
		id = *entry.ID
	}
	job, found := r.now[id]
	return job, found
}

// remainder says what is still to happen, or fails if some of it no longer can.
func (r rollout) remainder() (string, error) {
	stopping := slices.DeleteFunc(slices.Concat(r.impact.Evictions, r.impact.Stops), func(entry api.JobImpact) bool {
		job, _ := r.find(entry)
		return entry.DueIn > 0 || !hasTask(job, schema.TaskStopping)
	})
	roomIsComing := len(stopping) > 0 || r.othersMakeRoom()
	var starting []api.JobImpact
	for _, entry := range r.impact.Starts {
		job, live := r.find(entry)
		underWay := hasTask(job, schema.TaskStarting) || hasTask(job, schema.TaskStopping)
		if !live || r.begun(job) >= entry.Tasks || job.Reason == "" && !underWay {
			continue
		}
		if !underWay && isStuck(job.Reason, roomIsComing) {
			return "", fmt.Errorf("job %s does not start as planned, and waits (%s): %s\nSee `clusterctl explain %s`", render.JobLabel(job), job.Reason, job.Message, job.ID)
		}
		starting = append(starting, entry)
	}
	var parts []string
	if len(stopping) > 0 {
		parts = append(parts, render.JobNames(stopping)+" to stop")
	}
	if len(starting) > 0 {
		parts = append(parts, render.JobNames(starting)+" to start")
	}
	return strings.Join(parts, ", and for "), nil
}

// spared returns the evictions whose jobs still run every attempt that they ran before the apply.
func (r rollout) spared() []api.JobImpact {
	return slices.DeleteFunc(slices.Clone(r.impact.Evictions), func(entry api.JobImpact) bool {
		job, live := r.find(entry)
		goesOn := map[int]int{}
		for _, task := range job.Tasks {
			if task.State.HoldsRoom() {
				goesOn[task.Index] = task.Attempt
			}
		}
		earlier := r.earlier[job.ID]
		return !live || earlier.State != schema.JobRunning || slices.ContainsFunc(earlier.Tasks, func(task api.Task) bool {
			return task.State.HoldsRoom() && goesOn[task.Index] != task.Attempt
		})
	})
}

// laterStops returns the live jobs whose stop a timer puts off.
func (r rollout) laterStops() []api.JobImpact {
	return slices.DeleteFunc(slices.Clone(r.impact.Stops), func(entry api.JobImpact) bool {
		_, live := r.find(entry)
		return !live || entry.DueIn == 0
	})
}

// isStuck goes by how a plan is made: its starts are those that need nothing to end but what is stopping.
func isStuck(reason schema.ReasonCode, roomIsComing bool) bool {
	switch reason {
	case schema.ReasonEvicting, schema.ReasonReplacing, schema.ReasonBackoff:
		return false
	case schema.ReasonBegin, schema.ReasonNeverFits, schema.ReasonPaused, schema.ReasonQueuePaused:
		return true
	default:
		return !roomIsComing
	}
}

// othersMakeRoom looks for the stops that a plan counts on without naming them, since they
// would happen without its change too.
func (r rollout) othersMakeRoom() bool {
	for id, job := range r.now {
		if job.Reason == schema.ReasonEvicting || hasTask(job, schema.TaskStopping) && hasTask(r.earlier[id], schema.TaskStopping) {
			return true
		}
	}
	return false
}

// begun counts the tasks of a job that have started a new attempt since the apply.
func (r rollout) begun(job api.Job) (count int) {
	attempts := map[int]int{}
	for _, task := range r.earlier[job.ID].Tasks {
		attempts[task.Index] = task.Attempt
	}
	for _, task := range job.Tasks {
		if task.Attempt > attempts[task.Index] && (!task.StartedAt.IsZero() || task.ExitCode != nil) {
			count++
		}
	}
	return count
}

func hasTask(job api.Job, state schema.TaskState) bool {
	return slices.ContainsFunc(job.Tasks, func(task api.Task) bool { return task.State == state })
}
