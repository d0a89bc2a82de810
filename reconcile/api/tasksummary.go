package api

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// TaskSummary counts a job's tasks that have ever been placed.
type TaskSummary struct {
	States map[schema.TaskState]int `json:"states"`
	// GPUs is what those that hold room are charged together.
	GPUs schema.Quantity `json:"gpus,omitempty"`
	// Evicting counts those that are stopping for an eviction, and Evicted those that wait after one.
	// Of each, the job's Tasks has the last to be evicted.
	Evicting int `json:"evicting,omitempty"`
	Evicted  int `json:"evicted,omitempty"`
}

// Holding counts the tasks that hold room.
func (s *TaskSummary) Holding() (count int) {
	for state, tasks := range s.States {
		if state.HoldsRoom() {
			count += tasks
		}
	}
	return count
}

// JobWatch says when a job is wanted, and how much of it.
type JobWatch struct {
	// After, if it is the job's revision, holds the answer until that is another, for at most LongPoll.
	After Revision
	// Changes asks for just the tasks that have changed since After. The server may no longer know
	// which have, as after a failover. The answer then has no ChangedAfter.
	Changes bool
	// Brief asks for a TaskSummary in place of all tasks. It yields to Changes.
	Brief bool
}

// Updated returns the job after some news of it, which may have only the tasks that have changed.
func (j Job) Updated(news Job) Job {
	if news.ChangedAfter == "" {
		return news
	}
	tasks := slices.Clone(j.Tasks)
	for _, task := range news.Tasks {
		position, isKnown := slices.BinarySearchFunc(tasks, task.Index, func(known Task, index int) int { return cmp.Compare(known.Index, index) })
		if isKnown {
			tasks[position] = task
		} else {
			tasks = slices.Insert(tasks, position, task)
		}
	}
	news.Tasks, news.ChangedAfter = tasks, ""
	return news
}
