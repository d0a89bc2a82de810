package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// attempt is a task while it holds room.
type attempt struct {
	job   *job
	index int
	node  *node
	grant *machine.Grant
	// need is what it was charged when it was placed.
	need      vector.Vector
	timeLimit *timer
}

// keptAttempts is how many of a task's earlier attempts stay on record.
const keptAttempts = 9

func (a *attempt) task() *schema.Task { return &a.job.Tasks[a.index] }

func (a *attempt) id() schema.AttemptID {
	return schema.AttemptID{Job: a.job.ID, Task: a.index, Number: a.task().Attempt.Number}
}

// find returns the attempt with an id if it still holds room, or nil.
func (s *Scheduler) find(id schema.AttemptID) *attempt {
	if j := s.jobs[id.Job]; j != nil {
		if a := j.attempts[id.Task]; a != nil && a.id() == id {
			return a
		}
	}
	return nil
}

// start gives the job's next tasks the spots that a search found.
func (s *Scheduler) start(now time.Time, j *job, spots []spot) {
	s.clearDeadline(j)
	for position, spot := range spots {
		index := len(j.Tasks)
		if len(j.requeued) > 0 {
			index, j.requeued = j.requeued[0], j.requeued[1:]
		} else {
			j.Tasks = append(j.Tasks, schema.Task{Index: index})
		}
		task := &j.Tasks[index]
		if task.Attempt.Number > 0 {
			task.Earlier = append(slices.Clip(task.Earlier[max(len(task.Earlier)+1-keptAttempts, 0):]), task.Attempt)
		}
		task.State = schema.TaskStarting
		task.Attempt = schema.Attempt{
			Number:     task.Attempt.Number + 1,
			Allocation: spot.node.Allocation(j.shape.requestOf(position), spot.grant, j.shape.charge),
			PlacedAt:   now,
		}
		a := &attempt{job: j, index: index, node: spot.node, grant: spot.grant, need: j.shape.request.Need}
		s.attach(a)
		s.journal.happened(Placed, a)
	}
	s.refile(j)
}

func (s *Scheduler) attach(a *attempt) {
	j := a.job
	if len(j.attempts) == 0 {
		j.attempts = make(map[int]*attempt)
		j.queue.countRunningJob(1)
	}
	j.attempts[a.index], a.node.attempts[a] = a, struct{}{}
	s.charge(a, 1)
	a.node.partition.classify(a.node)
	if task := a.task(); j.timeLimit > 0 && task.Attempt.Stop == nil {
		a.timeLimit = &timer{at: j.timeLimit.After(task.Attempt.PlacedAt), kind: timeLimitTimer, job: j, task: a.index}
		s.timers.Put(a.timeLimit)
	}
}

func (s *Scheduler) detach(a *attempt) {
	s.clearTimeLimit(a)
	s.charge(a, -1)
	a.node.partition.classify(a.node)
	delete(a.node.attempts, a)
	if delete(a.job.attempts, a.index); len(a.job.attempts) == 0 {
		a.job.queue.countRunningJob(-1)
	}
}

func (s *Scheduler) clearTimeLimit(a *attempt) {
	if a.timeLimit != nil {
		s.timers.Remove(a.timeLimit)
		a.timeLimit = nil
	}
}

// charge counts an attempt once, or takes it back with -1: on its node, and against its
// queue and user in the partition that the node is in now.
func (s *Scheduler) charge(a *attempt, times int) {
	n, j := a.node, a.job
	if times > 0 {
		n.load.Add(a.grant)
	} else {
		n.load.Remove(a.grant)
	}
	if !n.isPresent() && !n.Node.Lost {
		// Only the room in use on such a node counts as capacity.
		n.partition.capacity.Add(a.need, times)
	}
	if account := n.partition.tree.Account(j.Spec.Queue); account != nil {
		account.Charge(a.need, times)
		chargeUser(n.partition.branches[account].users, j.Spec.User, a.need, times)
	}
	j.queue.chargeUser(j.Spec.User, a.need, times)
	s.settled = false
}
