package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxAwaited bounds the jobs that one job names, since its record is written anew as each of them ends.
const maxAwaited = 1000

// order checks what can be told of a job's begin and references without the other jobs.
func (at place) order(job *JobSpec) {
	if job.Begin != 0 {
		at.in("begin").check("Invalid time", job.Begin.Check())
	}
	if count := job.CountAwaited(); count > maxAwaited {
		at.report("Too many dependencies", "A job waits for at most %d others, and this one names %d. Make them one array, or wait for them in groups.", maxAwaited, count)
		return
	}
	for requirement, reference := range job.Awaited() {
		argument := at.in(string(requirement))
		argument.check("Invalid name", CheckName(reference))
		if requirement == AfterSuccess && slices.Contains(job.AfterFailure, reference) {
			argument.report("Impossible dependency", "The job waits for %.80q both to succeed and to fail. For either, use after_any.", reference)
		}
	}
	if len(job.AfterTask) > 0 && job.IsGang() {
		at.in(string(AfterTask)).report("after_task on a gang", "The tasks of a gang all start at once. Set gang = false, or wait for the whole job.")
	}
}

// CheckAwaitable says why another job can never do what this one requires of it, or returns nil.
func (j *JobSpec) CheckAwaitable(requirement Requirement, other *JobSpec) error {
	if requirement.NeedsSuccess() && other.Restart == RestartAlways {
		return errors.New(`it is a service (restart = "always"), which never succeeds`)
	}
	if requirement != AfterTask {
		return nil
	}
	for position := range min(j.TaskIndexes().Len(), maxReplicas) {
		if _, isMatched := other.MatchingTask(j, position); !isMatched {
			return fmt.Errorf("it has no task %d, and each task waits for the one with its own index", j.IndexAt(position))
		}
	}
	return nil
}

// declaredOrder checks the references among the declared jobs.
func (v *validator) declaredOrder() {
	edges := map[JobName][]JobName{}
	var waiting []JobName
	for name, job := range v.spec.Jobs {
		if count := job.CountAwaited(); count > 0 && count <= maxAwaited {
			waiting = append(waiting, name)
		}
	}
	slices.Sort(waiting)
	for _, name := range waiting {
		job := v.spec.Jobs[name]
		for requirement, reference := range job.Awaited() {
			at := v.at(JobBlock, string(name)).in(string(requirement))
			if !refers(at, JobBlock, JobName(reference), v.spec.Jobs) {
				continue
			}
			edges[name] = append(edges[name], JobName(reference))
			if err := job.CheckAwaitable(requirement, new(v.spec.Jobs[JobName(reference)])); err != nil {
				at.report("Impossible dependency", "The job cannot wait for %.80q: %v.", reference, err)
			}
		}
	}
	if cycle := FindCycle(edges); cycle != nil {
		v.at(JobBlock, string(cycle[0])).report("Dependency cycle", "None of these jobs could ever start: %s. Remove one of the references.", cycle)
	}
}

// Cycle lists jobs of which each waits for the next, and the last for the first.
type Cycle []JobName

// String returns the cycle as in "a waits for b, which waits for a".
func (c Cycle) String() string {
	const maxShown = 8
	var names []string
	for _, name := range c[1:min(len(c), maxShown)] {
		names = append(names, fmt.Sprintf("%.80q", name))
	}
	if len(c) > maxShown {
		names = append(names, fmt.Sprintf("a chain of %d more", len(c)-maxShown))
	}
	return fmt.Sprintf("%.80q waits for %s", c[0], strings.Join(append(names, fmt.Sprintf("%.80q", c[0])), ", which waits for "))
}

// FindCycle returns a cycle among jobs, given those that each waits for, or nil. It does not recurse, so a chain may be of any length.
func FindCycle(waitsFor map[JobName][]JobName) Cycle {
	// visited counts the edges of each job that have been followed.
	visited, isOnPath := map[JobName]int{}, map[JobName]bool{}
	for _, start := range slices.Sorted(maps.Keys(waitsFor)) {
		for path := []JobName{start}; len(path) > 0; {
			last := path[len(path)-1]
			isOnPath[last] = visited[last] < len(waitsFor[last])
			if !isOnPath[last] {
				path = path[:len(path)-1]
				continue
			}
			next := waitsFor[last][visited[last]]
			visited[last]++
			if isOnPath[next] {
				return path[slices.Index(path, next):]
			}
			path = append(path, next)
		}
	}
	return nil
}
