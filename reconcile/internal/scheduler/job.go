package scheduler

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

type job struct {
	*schema.Job
	// queue is nil if the configuration no longer has it, and branch if it may not use the partition.
	queue     *queue
	partition *partition
	branch    *branch
	shape     *shape
	timeLimit schema.Duration
	// refusal says why the configuration lets no task of the job start, or is empty.
	refusal string
	// attempts holds the tasks that hold room, and backoffs those that wait out a back-off.
	attempts map[int]*attempt
	backoffs map[int]*timer
	// requeued lists the tasks that have run before and may be placed again, in ascending order.
	requeued []int
	deadline *timer
	// line is where the job waits, if it has something to place.
	line *line
}

func (s *Scheduler) indexJob(record *schema.Job) *job {
	pool := s.spec.PoolOf(&record.Spec)
	j := &job{Job: record, queue: s.queues[record.Spec.Queue], partition: s.partitionOf(pool), timeLimit: s.spec.TimeLimitOf(&record.Spec)}
	j.branch = j.partition.branches[j.partition.tree.Account(j.Spec.Queue)]
	j.shape = s.acquireShape(j, pool)
	j.refusal = s.refusal(j)
	s.jobs[j.ID] = j
	if j.Declared {
		s.declared[j.Name] = append(s.declared[j.Name], j)
	}
	for index := range j.Tasks {
		switch task := &j.Tasks[index]; {
		case task.State.HoldsRoom():
			n := s.nodes[task.Attempt.Node]
			s.attach(&attempt{job: j, index: index, node: n, grant: n.Grant(&task.Attempt.Allocation, j.Spec.Ports), need: s.axes.Vector(task.Attempt.Resources)})
		case task.State == schema.TaskPending:
			s.indexPending(j, index)
		}
	}
	if j.Spec.MaxWait != nil && len(j.Tasks) == 0 {
		j.deadline = &timer{at: j.Spec.MaxWait.After(j.SubmittedAt), kind: maxWaitTimer, job: j}
		s.deadlines.Put(j.deadline)
	}
	s.refile(j)
	return j
}

// refusal finds what a change of the configuration has left a job without.
func (s *Scheduler) refusal(j *job) string {
	switch {
	case j.queue == nil || len(j.queue.children) > 0:
		return fmt.Sprintf("there is no leaf queue %s", j.Spec.Queue)
	case j.branch == nil:
		return fmt.Sprintf("queue %s has no partition block for pool %s", j.Spec.Queue, j.partition.name)
	}
	for _, name := range j.Spec.Placements {
		if _, declared := s.spec.Placements[name]; !declared {
			return fmt.Sprintf("there is no placement %s", name)
		}
	}
	for _, resource := range j.shape.charge.Resources() {
		if !slices.Contains(s.axes, resource) {
			return fmt.Sprintf("there is no device_type %s", resource)
		}
		need := j.shape.charge[resource]
		exceeds := func(limits schema.Amount) bool {
			limit, limited := limits[resource]
			return limited && need > limit
		}
		if exceeds(s.spec.Cluster.MaxRequest) {
			return fmt.Sprintf("a task needs %s, above the cluster's max_request of %s", quantity(resource, need), resource.Format(s.spec.Cluster.MaxRequest[resource]))
		}
		if q := j.queue.nearest(func(q *queue) bool { return exceeds(q.MaxRequest) }); q != nil {
			return fmt.Sprintf("queue %s: a task needs %s, above its max_request of %s", q.name, quantity(resource, need), resource.Format(q.MaxRequest[resource]))
		}
	}
	return ""
}

// indexPending files a task that waits for its next attempt.
func (s *Scheduler) indexPending(j *job, index int) {
	notBefore := j.Tasks[index].NotBefore
	if notBefore.IsZero() {
		position, _ := slices.BinarySearch(j.requeued, index)
		j.requeued = slices.Insert(j.requeued, position, index)
		return
	}
	if j.backoffs == nil {
		j.backoffs = make(map[int]*timer)
	}
	j.backoffs[index] = &timer{at: notBefore, kind: backoffTimer, job: j, task: index}
	s.timers.Put(j.backoffs[index])
}

func (s *Scheduler) unindexPending(j *job, index int) {
	if backoff := j.backoffs[index]; backoff != nil {
		s.timers.Remove(backoff)
		delete(j.backoffs, index)
	} else if position, found := slices.BinarySearch(j.requeued, index); found {
		j.requeued = slices.Delete(j.requeued, position, position+1)
	}
}

func (s *Scheduler) unindexJob(j *job) {
	s.clearDeadline(j)
	s.releaseShape(j.shape)
	delete(s.jobs, j.ID)
	if !j.Declared {
		return
	}
	runs := slices.DeleteFunc(s.declared[j.Name], func(other *job) bool { return other == j })
	if len(runs) == 0 {
		delete(s.declared, j.Name)
		return
	}
	s.declared[j.Name] = runs
	s.refile(runs[0])
}

func (s *Scheduler) clearDeadline(j *job) {
	if j.deadline != nil {
		s.deadlines.Remove(j.deadline)
		j.deadline = nil
	}
}

// predecessor returns the older run of a declared job that must end first, or nil.
func (s *Scheduler) predecessor(j *job) *job {
	if j.Declared && s.declared[j.Name][0] != j {
		return s.declared[j.Name][0]
	}
	return nil
}

// readyTasks counts the tasks that wait for nothing but a placement.
func (j *job) readyTasks() int {
	if j.Verdict != "" {
		return 0
	}
	return len(j.requeued) + max(j.Spec.Replicas-len(j.Tasks), 0)
}

func (j *job) waitingTasks() int { return j.readyTasks() + len(j.backoffs) }

func (j *job) atMaxParallel() bool {
	return j.Spec.MaxParallel > 0 && len(j.attempts) >= j.Spec.MaxParallel
}

// isArray reports whether the job's tasks are placed one at a time.
func (j *job) isArray() bool { return j.Spec.Replicas > j.shape.tasks || len(j.Tasks) > j.shape.tasks }

// fullQueue returns the queue whose max_running_jobs keeps the job from starting, or nil.
func (j *job) fullQueue() *queue {
	if len(j.attempts) > 0 {
		return nil
	}
	return j.queue.nearest((*queue).isFull)
}

// overUserLimit returns the nearest queue whose user_limit leaves no room for the job's next placement.
func (j *job) overUserLimit() (over *queue, axis vector.Axis) {
	over = j.queue.nearest(func(q *queue) (overflows bool) {
		if q.userLimit != nil {
			axis, overflows = vector.Overflow(q.usedBy(j.Spec.User), j.shape.total, q.userLimit)
		}
		return overflows
	})
	return over, axis
}

// withinLimits reports whether every limit of a queue allows the job's next placement.
func (j *job) withinLimits() bool {
	overLimit, _ := j.branch.account.OverLimit(j.shape.total)
	overUserLimit, _ := j.overUserLimit()
	return overLimit == nil && overUserLimit == nil && j.fullQueue() == nil
}
