package lifecycle

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Reported holds the attempts that a node still has, each with its PlacedAt, or with the zero time
// if the node does not know that.
type Reported map[schema.AttemptID]time.Time

// has is false for an attempt that only shares its id with the task's, as after a restore.
func (r Reported) has(job schema.JobID, task *schema.Task) bool {
	placedAt, isReported := r[schema.AttemptID{Job: job, Task: task.Index, Number: task.Attempt.Number}]
	return isReported && (placedAt.IsZero() || placedAt.Equal(task.Attempt.PlacedAt))
}

// Reinstate lets the attempts that were lost with some nodes go on, now that those are back and
// still have them. It returns those that hold their room again: each that nothing has replaced, and
// that its room, its rules and its limits allow. A gang goes on whole or not at all.
//
// Call it after SetNode and before the next pass, which would give the room away.
func Reinstate(c *cluster.Cluster, now time.Time, returned map[schema.NodeName]Reported) (reinstated []schema.AttemptID) {
	var ids []schema.AttemptID
	for _, reported := range returned {
		ids = slices.AppendSeq(ids, maps.Keys(reported))
	}
	for j, tasks := range lostTogether(c, ids, map[*cluster.Job]bool{}) {
		survivors := survivorsOf(c, j, tasks, returned)
		if survivors == nil {
			continue
		}
		c.ReleaseAll(j, j.Reservation) // Room that is kept for their replacements would count against them.
		if roomAllows(c, j, survivors) && limitsAllow(c, j, survivors) {
			reinstate(c, now, j, tasks, survivors)
			for _, a := range survivors {
				reinstated = append(reinstated, a.ID())
			}
		}
	}
	return reinstated
}

// ReturnTogether says which lost nodes must be back at once for the gangs on one of them to be
// reinstated: the other nodes of those gangs, of their gangs in turn, and so on. reportOf returns
// what a lost node has reported, or nil if it has not called. The result has the nodes that have
// called, and whether that is all of them.
func ReturnTogether(c *cluster.Cluster, first schema.NodeName, reportOf func(schema.NodeName) Reported) (returned map[schema.NodeName]Reported, isWhole bool) {
	returned, isWhole = map[schema.NodeName]Reported{first: reportOf(first)}, true
	seenGangs := map[*cluster.Job]bool{}
	for queue := []schema.NodeName{first}; len(queue) > 0; queue = queue[1:] {
		for _, tasks := range lostTogether(c, slices.Collect(maps.Keys(returned[queue[0]])), seenGangs) {
			for index := range tasks {
				record := &tasks[index].Attempt
				n := c.Nodes[record.Node]
				if n == nil || !n.Node.Lost || !wasLostWithNode(record) || returned[record.Node] != nil {
					continue
				}
				reported := reportOf(record.Node)
				if reported == nil {
					isWhole = false
					continue
				}
				returned[record.Node] = reported
				queue = append(queue, record.Node)
			}
		}
	}
	return returned, isWhole
}

// lostTogether yields, oldest first, the task of each attempt that could go on, or once all the tasks
// of its gang. Each of them waits for its next attempt, and was lost with its node or had succeeded.
func lostTogether(c *cluster.Cluster, ids []schema.AttemptID, seenGangs map[*cluster.Job]bool) iter.Seq2[*cluster.Job, []schema.Task] {
	slices.SortFunc(ids, func(a, b schema.AttemptID) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Task, b.Task)) })
	cannotGoOn := func(task schema.Task) bool {
		record := &task.Attempt
		// A gang's nodes are lost one by one, and the first loss asks the rest to stop.
		wasToStop := record.Stop != nil && record.Stop.Cause != schema.StopGang
		return task.State != schema.TaskPending || wasToStop || endingOf(record) != succeeded && !wasLostWithNode(record)
	}
	return func(yield func(*cluster.Job, []schema.Task) bool) {
		for _, id := range ids {
			j := c.Jobs[id.Job]
			if j == nil || seenGangs[j] || id.Task < 0 || id.Task >= len(j.Tasks) {
				continue
			}
			seenGangs[j] = j.Spec.IsGang()
			if tasks := j.TogetherWith(id.Task); !slices.ContainsFunc(tasks, cannotGoOn) && !yield(j, tasks) {
				return
			}
		}
	}
}

func wasLostWithNode(record *schema.Attempt) bool {
	return record.Exit.Kind == schema.ExitLost && record.Exit.Message == lostWith(record.Node)
}

// survivorsOf returns the attempts with which tasks that were lost together go on, or nil if one is not back.
func survivorsOf(c *cluster.Cluster, j *cluster.Job, tasks []schema.Task, returned map[schema.NodeName]Reported) (found []*cluster.Attempt) {
	for index := range tasks {
		task := &tasks[index]
		if endingOf(&task.Attempt) == succeeded {
			continue
		}
		n := c.Nodes[task.Attempt.Node]
		if n == nil || n.Node.Lost || !returned[task.Attempt.Node].has(j.ID, task) {
			return nil
		}
		found = append(found, c.StoredAttempt(j, task.Index))
	}
	return found
}

// roomAllows asks what a running task is held to, and not what a new one is: the node may be
// drained or unavailable, and a device excluded.
func roomAllows(c *cluster.Cluster, j *cluster.Job, survivors []*cluster.Attempt) bool {
	if j.Refusal != "" {
		return false
	}
	spots := make([]cluster.Spot, len(survivors))
	for index, a := range survivors {
		n := a.Node
		if !n.StillHas(&a.Record().Allocation) || n.Forbids(a.Grant) != "" || policy.BarsOn(a.TaskRole().Class, n, policy.Forbidding) != 0 {
			return false
		}
		spots[index] = a.Spot
	}
	return place.FitInTurn(c, j, spots, vector.Always, func(spot cluster.Spot) bool {
		return !slices.ContainsFunc(policy.BothMoments, func(moment vector.Moment) bool {
			_, isCrowded := policy.Crowding(c, j.Role(spot.Role), spot.Node, moment)
			return isCrowded || !spot.Node.Fits(spot.Grant, &spot.Node.Loads[moment], nil)
		})
	})
}

// limitsAllow takes limits that are percentages of every known node. After an outage the nodes
// return one by one, and the tasks of the first must not be held to a part of that node alone.
func limitsAllow(c *cluster.Cluster, j *cluster.Job, survivors []*cluster.Attempt) bool {
	if policy.PlaceableTasks(j) < len(survivors) || policy.FullQueue(j) != nil {
		return false
	}
	need := c.Axes.Zero()
	for _, a := range survivors {
		need.Add(a.Need, 1)
	}
	c.ResolveShares()
	j = survivors[0].Variant()
	_, overflows := policy.OverflowOf(j, need, policy.BothMoments...)
	if overflows {
		c.WithAbsentNodes(func() { _, overflows = policy.OverflowOf(j, need, policy.BothMoments...) })
	}
	return !overflows
}

func reinstate(c *cluster.Cluster, now time.Time, j *cluster.Job, tasks []schema.Task, survivors []*cluster.Attempt) {
	for index := range tasks {
		if task := &tasks[index]; endingOf(&task.Attempt) == succeeded {
			c.SetFinal(j, task.Index, schema.TaskSucceeded)
		}
	}
	for _, a := range survivors {
		c.Resume(now, a)
	}
}
