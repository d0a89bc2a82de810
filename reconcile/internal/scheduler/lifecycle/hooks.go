package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// A hook that fails on one node may be that node's fault. One that fails on a second node too is
// taken for the job's, and pauses it. So a broken node pauses no job that could run elsewhere.

// followFailedProlog requeues some tasks that have been misplaced together, if a prolog was the cause.
// It reports whether one was. No number of such failures uses up a restart.
func followFailedProlog(c *cluster.Cluster, now time.Time, j *cluster.Job, tasks []schema.Task) bool {
	first := slices.IndexFunc(tasks, func(task schema.Task) bool { return hasFailedProlog(&task.Attempt) })
	if first < 0 {
		return false
	}
	failed, earlier := &tasks[first].Attempt, earlierPrologFailures(tasks)
	if n := c.Nodes[failed.Node]; n != nil && !j.IsService { // As in blame.
		c.Failures.Failed(now, n.Failures, j.Spec.User, failed.PlacedAt)
	}
	isOtherNode := func(name schema.NodeName) bool { return name != failed.Node }
	if slices.ContainsFunc(earlier, isOtherNode) || len(earlier) > 0 && !fitsWithout(j, failed.Node) {
		c.Pause(j, fmt.Sprintf("a prolog has failed for it twice, last on %s: %s", failed.Node, failed.Exit.Message))
		for index := range tasks {
			c.EditTask(j, tasks[index].Index).Misplacements = 0 // It gets two more tries once it is unpaused.
			c.Requeue(j, tasks[index].Index, time.Time{})
		}
		return true
	}
	for index := range tasks {
		c.EditTask(j, tasks[index].Index).Misplacements++
		placeAnew(c, now, j, &tasks[index])
	}
	return true
}

func hasFailedProlog(attempt *schema.Attempt) bool {
	return attempt.Exit != nil && attempt.Exit.PrologFailed
}

// earlierPrologFailures returns the nodes whose prologs have failed for some tasks since these last got further.
func earlierPrologFailures(tasks []schema.Task) (nodes []schema.NodeName) {
	for index := range tasks {
		task := &tasks[index]
		for _, attempt := range task.Earlier[max(len(task.Earlier)-task.Misplacements, 0):] {
			if hasFailedProlog(&attempt) {
				nodes = append(nodes, attempt.Node)
			}
		}
	}
	return nodes
}

// fitsWithout reports whether a job's next placement would fit on the other nodes, if they were empty.
func fitsWithout(j *cluster.Job, name schema.NodeName) bool {
	return fitsOnIdle(j, func(n *cluster.Node) bool { return n.Name() != name })
}

func fitsOnIdle(j *cluster.Job, isAllowed func(*cluster.Node) bool) bool {
	return place.SurveyIdle(j.Class).Where(isAllowed).Without(policy.Lasting).WithOwnRules().Fits()
}

// followFailedEpilog keeps a job from putting one node's devices after another out of use.
func followFailedEpilog(c *cluster.Cluster, j *cluster.Job, node schema.NodeName) {
	switch first := j.EpilogFailedOn; {
	case first == "":
		c.NoteFailedEpilog(j, node)
	case first != node && (j.WaitingTasks() > 0 || len(j.Attempts) > 0):
		c.Pause(j, fmt.Sprintf("the epilogs of %s and %s have failed after its tasks", first, node))
	}
}
