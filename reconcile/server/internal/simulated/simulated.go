// Package simulated plays the agents of nodes that do not exist. Their tasks run nothing,
// start and pass their ready test at once, and last until they are stopped.
package simulated

import (
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// terminated is the exit code of a process that SIGTERM has ended.
const terminated = 128 + 15

// Fleet is the simulated nodes that one server plays.
type Fleet map[schema.NodeName]schema.Node

// NewFleet checks the nodes, and marks them as simulated.
func NewFleet(nodes []schema.Node) (Fleet, error) {
	fleet := make(Fleet, len(nodes))
	for _, node := range nodes {
		if err := node.Validate(); err != nil {
			return nil, fmt.Errorf("simulated %w", err)
		}
		if fleet.Has(node.Name) {
			return nil, fmt.Errorf("two simulated nodes are named %s", node.Name)
		}
		node.Simulated = true
		fleet[node.Name] = node
	}
	return fleet, nil
}

// Has reports whether a node is in the fleet.
func (f Fleet) Has(name schema.NodeName) bool {
	_, found := f[name]
	return found
}

// React does what an agent would do about an event, and reports whether the scheduler must run again.
func (f Fleet) React(now time.Time, s *scheduler.Scheduler, event scheduler.Event) bool {
	if !f.Has(event.Allocation.Node) {
		return false
	}
	switch event.Kind {
	case scheduler.Placed:
		s.Started(event.Attempt, now)
		return passReadyTest(now, s, event.Attempt)
	case scheduler.StopAsked:
		stop(now, s, event.Attempt)
	}
	return event.Kind == scheduler.StopAsked
}

// PassReadyTests follows a change in place, which may have given a running job a ready block.
func (f Fleet) PassReadyTests(now time.Time, s *scheduler.Scheduler, id schema.JobID) {
	job := s.Job(id)
	if job == nil {
		return
	}
	for _, task := range job.Tasks {
		if task.State == schema.TaskRunning && f.Has(task.Attempt.Node) {
			passReadyTest(now, s, schema.AttemptID{Job: id, Task: task.Index, Number: task.Attempt.Number})
		}
	}
}

// passReadyTest reports whether the attempt is a new task of a rollout.
func passReadyTest(now time.Time, s *scheduler.Scheduler, id schema.AttemptID) bool {
	job := s.Job(id.Job)
	if job != nil && job.Spec.Ready != nil {
		s.Ready(now, id)
	}
	return job != nil && job.Rolling != nil
}

// Resume ends the attempts on a node that were asked to stop while no server played it.
func Resume(now time.Time, s *scheduler.Scheduler, node schema.NodeName) {
	for _, id := range s.AttemptsOn(node) {
		if job := s.Job(id.Job); job != nil && job.Tasks[id.Task].Attempt.Stop != nil {
			stop(now, s, id)
		}
	}
}

func stop(now time.Time, s *scheduler.Scheduler, id schema.AttemptID) {
	s.Ended(now, id, schema.Exit{Kind: schema.ExitStopped, Code: terminated, At: now})
}
