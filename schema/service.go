package schema

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Rollout is a service's rollout block: how a new run takes the place of the old one. A zero field has its default.
type Rollout struct {
	Description string `json:"description,omitempty"`
	// MaxUnavailable is how many tasks may be out of service at once.
	MaxUnavailable int `json:"max_unavailable,omitempty"`
	// Timeout is how long a new task has to become ready, from the end of the one that it replaces.
	Timeout Duration `json:"timeout,omitempty"`
}

// Ready is a service's ready block: the test that says when a task serves. It has a Port or a Command.
type Ready struct {
	Description string `json:"description,omitempty"`
	// Port must take a connection. With a Path, it must answer a GET of that with a status below 400.
	Port PortName `json:"port,omitempty"`
	Path string   `json:"path,omitempty"`
	// Command must exit with 0 in the task.
	Command []string `json:"command,omitempty"`
}

// Rolling is how far a rollout has got. It is replaced, and never changed.
type Rolling struct {
	// Since is when it began, when an old task was last gone, or when its ready test last changed.
	Since time.Time `json:"since"`
	// Failure, if set, says why it has stopped. It goes on if the new tasks become ready after all.
	Failure string `json:"failure,omitempty"`
}

// SettlingTime is how long a task with no ready block must stay up to count as ready.
const SettlingTime = Duration(30 * time.Second)

// maxRolloutSteps bounds the steps of a rollout, each of which a plan plays.
const maxRolloutSteps = 1000

// DefaultRollout has the default of each field.
var DefaultRollout = Rollout{MaxUnavailable: 1, Timeout: Duration(10 * time.Minute)}

// IsService reports whether the job's tasks run again however they end.
func (j *JobSpec) IsService() bool { return j.Restart == RestartAlways }

// CanRoll reports whether the job, if it is declared, is replaced a few tasks at a time.
func (j *JobSpec) CanRoll() bool {
	return j.IsService() && !j.IsGang() && len(j.AfterTask) == 0 && j.MaxParallel == 0
}

// RolloutTerms returns the rollout block with its defaults filled in, and with steps that are large enough.
func (j *JobSpec) RolloutTerms() Rollout {
	return Rollout{
		MaxUnavailable: max(cmp.Or(j.Rollout.MaxUnavailable, DefaultRollout.MaxUnavailable), (j.Replicas+maxRolloutSteps-1)/maxRolloutSteps),
		Timeout:        cmp.Or(j.Rollout.Timeout, DefaultRollout.Timeout),
	}
}

// ServesFrom returns from when a service's attempt counts as ready, by the leader's clock, or zero if that is not known yet.
func (a *Attempt) ServesFrom(job *JobSpec) time.Time {
	if job.Ready != nil || a.StartedAt.IsZero() || !a.ReadyAt.IsZero() {
		return a.ReadyAt
	}
	// The start is by the node's clock, which may be far off.
	delay := min(max(a.StartedAt.Sub(a.PlacedAt), 0), time.Minute)
	return SettlingTime.After(a.PlacedAt.Add(delay))
}

// Serves reports whether a service's task runs, and is ready.
func (t *Task) Serves(job *JobSpec, now time.Time) bool {
	from := t.Attempt.ServesFrom(job)
	return t.State == TaskRunning && !from.IsZero() && !from.After(now)
}

// ServingTasks counts a service's tasks that run, and are ready.
func (j *Job) ServingTasks(now time.Time) (count int) {
	for index := range j.Tasks {
		if j.Tasks[index].Serves(j.Spec, now) {
			count++
		}
	}
	return count
}

// DescribeRollout says how far a job that is Rolling has got.
func (j *Job) DescribeRollout(now time.Time) string {
	progress := fmt.Sprintf("%d of %d new tasks ready", j.ServingTasks(now), j.Spec.Replicas)
	if j.Rolling.Failure != "" {
		return "its rollout has stopped with " + progress + ": " + j.Rolling.Failure
	}
	return "its rollout has " + progress
}

func (at place) service(job *JobSpec) {
	if job.Rollout != (Rollout{}) {
		at.in("rollout").rollout(job)
	}
	if job.Ready != nil {
		at.in("ready").ready(job)
	}
}

func (at place) rollout(job *JobSpec) {
	at.in("description").text(job.Rollout.Description)
	at.in("max_unavailable").between(cmp.Or(job.Rollout.MaxUnavailable, DefaultRollout.MaxUnavailable), 1, maxReplicas)
	at.in("timeout").duration(job.RolloutTerms().Timeout, Duration(time.Second))
	switch {
	case !job.IsService():
		at.report("Argument without effect", `Only a service rolls. Set restart = "always", or leave rollout out.`)
	case job.IsGang():
		at.report("Argument without effect", "A gang stops whole. Set gang = false, or leave rollout out.")
	case !job.CanRoll():
		at.report("Argument without effect", "A job with after_task or max_parallel stops whole. Leave that out, or else rollout.")
	case job.Ready == nil && job.RolloutTerms().Timeout <= SettlingTime:
		at.in("timeout").report("Duration out of range", "With no ready block, a task is ready after %s. Make timeout longer than that.", SettlingTime)
	}
}

func (at place) ready(job *JobSpec) {
	ready := job.Ready
	at.in("description").text(ready.Description)
	_, hasPort := job.Ports[ready.Port]
	switch {
	case !job.IsService():
		at.report("Argument without effect", `ready says when a service's task serves. Set restart = "always", or leave ready out.`)
	case len(job.Roles) > 0 || job.Launcher || job.StartsRanks():
		at.report("Argument without effect", "One ready block cannot test unlike tasks. Leave it out of a job with roles or a launcher.")
	case (ready.Port == "") == (len(ready.Command) == 0):
		at.report("Invalid ready block", `A ready block has either a port, with a path for HTTP, or a command.`)
	case ready.Port != "" && !hasPort:
		at.in("port").report("Unknown port", "The job has no port block named %.80q. Declare it, as in port %.80[1]q {}.", ready.Port)
	case ready.Path != "" && ready.Port == "":
		at.in("path").report("Argument without effect", "path is asked of a port, and a command has none. Leave path out.")
	case ready.Path != "" && (!strings.HasPrefix(ready.Path, "/") || !isWord(ready.Path, "#")):
		at.in("path").report("Invalid path", `path starts with "/" and has no space, as in "/healthz". %.80q does not.`, ready.Path)
	case len(ready.Command) > 0:
		at.command(ready.Command)
	}
}

func (r Rollout) canonical() Rollout {
	if r.MaxUnavailable == DefaultRollout.MaxUnavailable {
		r.MaxUnavailable = 0
	}
	if r.Timeout == DefaultRollout.Timeout {
		r.Timeout = 0
	}
	return r
}
