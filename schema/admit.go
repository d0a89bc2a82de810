package schema

import (
	"errors"
	"fmt"
	"slices"
)

// ErrQueueClosed is what Admit's error wraps if the job's queue, or one above it, is closed.
var ErrQueueClosed = errors.New("closed to new jobs")

// Admit applies the rules that bind submitted jobs and not declared ones.
// The job is valid and canonical.
func (s *Spec) Admit(job *JobSpec) error {
	queues := s.EffectiveQueues()
	for _, name := range s.Lineage(job.Queue) {
		switch {
		case queues[name].State != QueueClosed:
		case name == job.Queue:
			return fmt.Errorf("queue %s is %w", name, ErrQueueClosed)
		default:
			return fmt.Errorf("queue %s is %w, and queue %s is below it", name, ErrQueueClosed, job.Queue)
		}
	}
	if job.Replicas > s.Cluster.MaxReplicas {
		return fmt.Errorf("%d replicas are above the cluster's max_replicas of %d", job.Replicas, s.Cluster.MaxReplicas)
	}
	leaf := queues[job.Queue]
	if job.Priority > leaf.MaxPriority {
		return fmt.Errorf("priority %d is above queue %s's max_priority of %d", job.Priority, job.Queue, leaf.MaxPriority)
	}
	if job.Grace != nil && *job.Grace > leaf.MaxGrace {
		return fmt.Errorf("a grace of %s is above queue %s's max_grace of %s", job.Grace, job.Queue, leaf.MaxGrace)
	}
	return nil
}

// CheckSubmitter says why a user in these groups may not submit to a queue, or returns nil. The
// nearest queue that sets submit decides.
func (s *Spec) CheckSubmitter(queue QueueName, user UserName, groups []GroupName) error {
	for _, name := range s.Lineage(queue) {
		allowed := s.Queues[name].Submit
		if allowed == nil {
			continue
		}
		isAllowed := func(group GroupName) bool { return slices.Contains(allowed, Submitter(groupPrefix+group)) }
		if slices.Contains(allowed, Submitter(user)) || slices.ContainsFunc(groups, isAllowed) {
			return nil
		}
		return fmt.Errorf("%s may not submit to queue %s: the submit of queue %s names neither that user nor a group of the token", user, queue, name)
	}
	return nil
}
