package schema

import (
	"errors"
	"fmt"
)

// ErrQueueClosed is what Admit's error wraps if the job's queue, or one above it, is closed.
var ErrQueueClosed = errors.New("closed to new jobs")

// Admit applies the rules of a queue that bind submitted jobs and not declared ones.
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
	leaf := queues[job.Queue]
	if job.Priority > leaf.MaxPriority {
		return fmt.Errorf("priority %d is above queue %s's max_priority of %d", job.Priority, job.Queue, leaf.MaxPriority)
	}
	if job.Grace != nil && *job.Grace > leaf.MaxGrace {
		return fmt.Errorf("a grace of %s is above queue %s's max_grace of %s", job.Grace, job.Queue, leaf.MaxGrace)
	}
	return nil
}
