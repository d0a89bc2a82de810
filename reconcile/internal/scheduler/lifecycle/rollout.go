package lifecycle

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// In a rollout, each index passes from an older run to the newest. The old task is cancelled, and
// the new one awaits its end. So no index runs twice, and the old tasks that are left still restart.

// Replaced is the message of a run whose place another has taken.
const Replaced = "replaced by a new run"

// AwaitOlderRuns gives a rolling job the tasks that it lacks. Each waits for the older run that has its index.
func AwaitOlderRuns(c *cluster.Cluster, j *cluster.Job) {
	r, known := rolloutOf(c, j), len(j.Tasks)
	c.GrowTasks(j, j.Spec.Replicas)
	for index := known; index < j.Spec.Replicas; index++ {
		if old := r.occupantOf(index); old != nil {
			c.SetAwaits(j, index, []schema.JobID{old.ID})
		}
	}
}

// Roll takes each rollout as far as it can go now. obstacle says why a run can start no task, and
// whether that is for good. hasRoom says whether a node has room for one more task of it now.
// Roll returns a run once for each task whose predecessor has just gone.
func Roll(c *cluster.Cluster, now time.Time, obstacle func(*cluster.Job) (isBlocked bool, forGood string), hasRoom func(*cluster.Job) bool) (successors []*cluster.Job) {
	var due time.Time
	for _, j := range c.Rollouts() {
		r := rolloutOf(c, j)
		r.now, r.state = now, *j.Rolling
		released := r.release()
		isBlocked, forGood := obstacle(j)
		r.state.Failure = r.failure(forGood)
		if !isBlocked && r.state.Failure == "" {
			r.takeOver(hasRoom)
			released += r.release()
		}
		successors = append(successors, slices.Repeat([]*cluster.Job{j}, released)...)
		due = cluster.Sooner(due, r.record())
	}
	c.WakeRolloutsAt(due)
	return successors
}

// rollout is one look at a new run and the older ones.
type rollout struct {
	cluster *cluster.Cluster
	job     *cluster.Job
	older   []*cluster.Job
	now     time.Time
	state   schema.Rolling
}

func rolloutOf(c *cluster.Cluster, j *cluster.Job) *rollout {
	runs := c.RunsOf(j.Name)
	return &rollout{cluster: c, job: j, older: runs[:slices.Index(runs, j)]}
}

// keeps reports whether an older run has yet to give up an index, or would run it again.
func keeps(old *cluster.Job, index int) bool {
	if old.Verdict != "" || index >= old.Spec.Replicas || old.CancelledTasks.Has(index) {
		return false
	}
	return index >= len(old.Tasks) || old.Tasks[index].State == schema.TaskPending || old.Tasks[index].State.HoldsRoom()
}

// occupantOf returns an older run that keeps an index, or whose task with it is still stopping, or nil.
func (r *rollout) occupantOf(index int) *cluster.Job {
	for _, old := range r.older {
		if keeps(old, index) || old.Attempts[index] != nil {
			return old
		}
	}
	return nil
}

// isUp reports whether an older run has a task with an index that has not been asked to stop. It may not be ready.
func isUp(old *cluster.Job, index int) bool {
	a := old.Attempts[index]
	return a != nil && !a.IsStopping
}

// release lets the tasks start whose predecessors are gone, and returns how many that were.
func (r *rollout) release() (released int) {
	for index, task := range r.tasks() {
		if task.State == schema.TaskPending && len(task.Awaits) > 0 && r.occupantOf(index) == nil {
			r.cluster.SetAwaits(r.job, index, nil)
			r.state.Since = r.now
			released++
		}
	}
	return released
}

func (r *rollout) tasks() []schema.Task {
	return r.job.Tasks[:min(len(r.job.Tasks), r.job.Spec.Replicas)]
}

// unready returns the new tasks that have their index, and do not serve.
func (r *rollout) unready() (tasks []*schema.Task) {
	for index := range r.tasks() {
		if task := &r.job.Tasks[index]; len(task.Awaits) == 0 && !task.Serves(r.job.Spec, r.now) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// deadline returns when a task that is not ready stops the rollout, or zero while the job waits for others or for its begin.
func (r *rollout) deadline(task *schema.Task) (at time.Time) {
	if r.job.Deferred {
		return at
	}
	since := slices.MaxFunc([]time.Time{r.state.Since, r.job.WaitingSince(), task.Attempt.PlacedAt}, time.Time.Compare)
	return r.job.Spec.RolloutTerms().Timeout.After(since)
}

// failure says why the rollout must stop, or returns "".
func (r *rollout) failure(whyNeverStarts string) string {
	if whyNeverStarts != "" {
		return "its new tasks cannot start: " + whyNeverStarts
	}
	timeout := r.job.Spec.RolloutTerms().Timeout
	for _, task := range r.unready() {
		deadline := r.deadline(task)
		switch index := r.job.Spec.IndexAt(task.Index); {
		case task.Restarts > 0:
			return fmt.Sprintf("task %d has exited, and is not ready", index)
		case deadline.IsZero() || deadline.After(r.now):
		case task.State == schema.TaskPending:
			return fmt.Sprintf("task %d has not started after %s", index, timeout)
		default:
			return fmt.Sprintf("task %d is not ready after %s", index, timeout)
		}
	}
	return ""
}

// unavailable counts the indexes that have neither an old task nor a new one that serves. It leaves
// out an added replica that has yet to be placed, which may need the room of an old task.
func (r *rollout) unavailable() (count int) {
	for index := range r.tasks() {
		task := &r.job.Tasks[index]
		isAdded := !slices.ContainsFunc(r.older, func(old *cluster.Job) bool { return index < old.Spec.Replicas })
		hasOld := slices.ContainsFunc(r.older, func(old *cluster.Job) bool { return isUp(old, index) })
		if !hasOld && !task.Serves(r.job.Spec, r.now) && (!isAdded || task.Attempt.Number > 0) {
			count++
		}
	}
	return count
}

// takeOver cancels the old tasks that are down or surplus, and as many others as max_unavailable allows.
// Those that are not ready go first.
func (r *rollout) takeOver(hasRoom func(*cluster.Job) bool) {
	most := r.job.Spec.RolloutTerms().MaxUnavailable
	spare := most - r.unavailable()
	// A task whose node is closed to the new run needs room elsewhere. That is sought for one task, so no other may be about to take it.
	hasRoomElsewhere := sync.OnceValue(func() bool { return r.job.ReadyTasks() == 0 && hasRoom(r.job) })
	mayGo := func(a *cluster.Attempt) bool {
		return WindowAgainstSuccessor(r.job, a).Window == nil || spare == most && hasRoomElsewhere()
	}
	going, isStaying := map[*cluster.Job][]int{}, map[*cluster.Job]bool{}
	for _, serving := range []bool{false, true} {
		for _, old := range r.older {
			for index := range old.Spec.Replicas {
				switch up := isUp(old, index); {
				case !keeps(old, index) || serving != (up && old.Tasks[index].Serves(old.Spec, r.now)):
				case !up || index >= r.job.Spec.Replicas:
					going[old] = append(going[old], index)
				case spare > 0 && (!serving || mayGo(old.Attempts[index])):
					going[old] = append(going[old], index)
					spare--
				default:
					isStaying[old] = true
				}
			}
		}
	}
	for _, old := range r.older {
		switch {
		case going[old] == nil:
		case isStaying[old]:
			CancelTasks(r.cluster, r.now, old, going[old], Replaced)
		default:
			Conclude(r.cluster, r.now, old, schema.JobCancelled, Replaced)
		}
	}
}

// WindowAgainstSuccessor returns the veto of a window that would keep a new run off an old task's node once that task is gone, or zero.
func WindowAgainstSuccessor(j *cluster.Job, old *cluster.Attempt) policy.Veto {
	for _, variant := range j.Variants() {
		if veto := policy.VetoOnKept(variant, old.Node); veto.Window != nil {
			return veto
		}
	}
	return policy.Veto{}
}

// KeptForWindow returns the first old task that a rollout leaves running because of a window, or nil. It is for
// a rollout that nothing else has stopped, and is nil too while a task is on its way out or in.
func KeptForWindow(c *cluster.Cluster, now time.Time, j *cluster.Job) *cluster.Attempt {
	r := rolloutOf(c, j)
	r.now = now
	if r.unavailable() > 0 {
		return nil
	}
	for index := range r.tasks() {
		if old := r.occupantOf(index); old != nil && isUp(old, index) && WindowAgainstSuccessor(j, old.Attempts[index]).Window != nil {
			return old.Attempts[index]
		}
	}
	return nil
}

// record stores the rollout's state, and returns when time alone would next change that.
func (r *rollout) record() (due time.Time) {
	unready := r.unready()
	if len(unready) == 0 && r.cluster.RunsOf(r.job.Name)[0] == r.job {
		r.cluster.SetRolling(r.job, nil)
		return due
	}
	r.cluster.SetRolling(r.job, &r.state)
	for _, task := range unready {
		if task.State == schema.TaskRunning {
			due = cluster.Sooner(due, task.Attempt.ServesFrom(r.job.Spec))
		}
		if deadline := r.deadline(task); deadline.After(r.now) {
			due = cluster.Sooner(due, deadline)
		}
	}
	return due
}
