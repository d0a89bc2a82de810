package schema

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// JobRef names a job that another waits for: by its id or its name.
type JobRef string

// Requirement is what a job asks of the end of one that it waits for. Its text is the argument's name.
type Requirement string

// The requirements.
const (
	AfterSuccess Requirement = "depends_on"
	AfterAny     Requirement = "after_any"
	// AfterFailure is met by any end but success.
	AfterFailure Requirement = "after_failure"
	// AfterTask has each task wait for the success of the other job's task with the same index.
	AfterTask Requirement = "after_task"
)

// Requirements lists them all.
func Requirements() []Requirement {
	return []Requirement{AfterSuccess, AfterAny, AfterFailure, AfterTask}
}

// NeedsSuccess reports whether a job is lost, in whole or in part, if the other is cut short.
func (r Requirement) NeedsSuccess() bool { return r == AfterSuccess || r == AfterTask }

// References returns the argument that lists the jobs with a requirement.
func (j *JobSpec) References(requirement Requirement) *[]JobRef {
	switch requirement {
	case AfterSuccess:
		return &j.DependsOn
	case AfterAny:
		return &j.AfterAny
	case AfterFailure:
		return &j.AfterFailure
	default:
		return &j.AfterTask
	}
}

// Awaited yields each job that the spec names, with what it requires of it.
func (j *JobSpec) Awaited() iter.Seq2[Requirement, JobRef] {
	return func(yield func(Requirement, JobRef) bool) {
		for _, requirement := range Requirements() {
			for _, reference := range *j.References(requirement) {
				if !yield(requirement, reference) {
					return
				}
			}
		}
	}
}

// CountAwaited counts what Awaited yields.
func (j *JobSpec) CountAwaited() int {
	return len(j.DependsOn) + len(j.AfterAny) + len(j.AfterFailure) + len(j.AfterTask)
}

// MatchingTask returns the position of the job's task that has the same index as another job's task, if it has one.
func (j *JobSpec) MatchingTask(other *JobSpec, position int) (int, bool) {
	if position >= other.Replicas {
		return 0, false
	}
	return j.PositionOf(other.IndexAt(position))
}

// Dependency is one of a job's references, resolved to a run. It keeps that run's outcome, so the run's record may expire.
type Dependency struct {
	Requires Requirement `json:"requires"`
	Job      JobID       `json:"job"`
	Name     JobName     `json:"name,omitempty"`
	// Outcome is empty until the run has finished.
	Outcome JobState `json:"outcome,omitempty"`
	// Cause is set if the run was itself cancelled for a dependency. It says which job began that, and how.
	Cause string `json:"cause,omitempty"`
	// Ended hands the scheduler the record of a run that had finished when it was named. It is not kept.
	Ended *Job `json:"-"`
}

// IsMet reports whether the run has ended as required.
func (d Dependency) IsMet() bool {
	if d.Outcome == "" || d.Requires == AfterAny {
		return d.Outcome != ""
	}
	return (d.Outcome == JobSucceeded) == d.Requires.NeedsSuccess()
}

// Blocks reports whether it keeps every task from starting. AfterTask does not: each task has its own Awaits.
func (d Dependency) Blocks() bool { return d.Requires != AfterTask && !d.IsMet() }

// IsBroken reports whether it blocks for good.
func (d Dependency) IsBroken() bool { return d.Outcome != "" && d.Blocks() }

// IsBrokenBySuccess reports whether what began it was a job that was to fail, and has succeeded.
func (d Dependency) IsBrokenBySuccess() bool {
	return d.IsBroken() && strings.HasSuffix(cmp.Or(d.Cause, d.End()), JobSucceeded.Happened())
}

// Label names the run in a sentence, as in "job 7 (prepare)".
func (d Dependency) Label() string {
	if d.Name == "" {
		return "job " + d.Job.String()
	}
	return fmt.Sprintf("job %s (%s)", d.Job, d.Name)
}

// Goal says what the run must do, as in "job 7 (prepare) to succeed".
func (d Dependency) Goal() string {
	switch d.Requires {
	case AfterAny:
		return d.Label() + " to end"
	case AfterFailure:
		return d.Label() + " to fail"
	case AfterTask:
		return "the same task of " + d.Label() + " to succeed"
	default:
		return d.Label() + " to succeed"
	}
}

// End says how the run has ended, as in "job 7 (prepare) has failed".
func (d Dependency) End() string { return d.Label() + " " + d.Outcome.Happened() }

// WhyBroken says why a job with this broken dependency is cancelled.
func (d Dependency) WhyBroken() string {
	why := fmt.Sprintf("waited for %s, but that %s", d.Goal(), d.Outcome.Happened())
	if d.Cause != "" {
		why += ", since " + d.Cause
	}
	return why
}

// Happened words a verdict to follow its job, as in "has failed".
func (s JobState) Happened() string {
	switch s {
	case JobCancelled:
		return "was cancelled"
	case JobTimedOut:
		return "has timed out"
	default:
		return "has " + string(s)
	}
}

// BrokenDependency returns the dependency for which the job, or the first of its tasks, can never start.
func (j *Job) BrokenDependency() (Dependency, bool) {
	at := slices.IndexFunc(j.Dependencies, Dependency.IsBroken)
	for position := 0; at < 0 && len(j.Spec.AfterTask) > 0 && position < len(j.Tasks); position++ {
		at = slices.IndexFunc(j.Dependencies, func(d Dependency) bool { return d.Requires == AfterTask && d.Job == j.Tasks[position].Missed })
	}
	if at < 0 {
		return Dependency{}, false
	}
	return j.Dependencies[at], true
}

// DependencyOn returns a dependency on the job, for the scheduler to fill in.
func (j *Job) DependencyOn(requirement Requirement) Dependency {
	dependency := Dependency{Requires: requirement, Job: j.ID, Name: j.Name}
	if j.Finished() {
		dependency.Ended = j
	}
	return dependency
}

// HasStarted reports whether any task has ever been placed.
func (j *Job) HasStarted() bool {
	for index := range j.Tasks {
		if j.Tasks[index].Attempt.Number > 0 {
			return true
		}
	}
	return false
}

// WaitingSince returns when the job became eligible to start, if it is not Deferred.
func (j *Job) WaitingSince() time.Time {
	if j.EligibleAt.IsZero() {
		return j.SubmittedAt
	}
	return j.EligibleAt
}

// WaitEnds returns when the job's max_wait ends, if that is running. A rollout has its timeout instead.
func (j *Job) WaitEnds() (time.Time, bool) {
	if j.Spec.MaxWait == nil || j.Spec.Paused || j.Deferred || j.Rolling != nil || j.HasStarted() {
		return time.Time{}, false
	}
	return j.Spec.MaxWait.After(j.WaitingSince()), true
}

// SpecForRetry returns the spec without its begin, and without the references that have had their effect.
// Each of the others becomes what follow makes of the run that it stood for.
func (j *Job) SpecForRetry(follow func(Dependency) JobRef) JobSpec {
	spec := *j.Spec
	spec.Begin = 0
	for _, requirement := range Requirements() {
		*spec.References(requirement) = nil
	}
	for _, dependency := range j.Dependencies {
		if references := spec.References(dependency.Requires); !dependency.IsMet() {
			*references = append(*references, follow(dependency))
		}
	}
	return spec
}

// IsExcusedFrom reports whether the job is a retry whose task need not wait for another's, since that
// other is a retry too, and has left the task out because it had succeeded.
func (j *Job) IsExcusedFrom(other *Job, position int) bool {
	_, exists := other.Spec.MatchingTask(j.Spec, position)
	return !exists && j.RetryOf != 0 && other.RetryOf != 0
}
