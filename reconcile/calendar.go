package reconcile

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// unkeptReservations describes each new or changed reservation that the nodes cannot keep, and each that such a one
// would break. A cluster that has no node yet must be able to take its configuration, so there that is only drift.
func unkeptReservations(trial *trial, changes []change) (problems []string) {
	isChanged := map[schema.Address]bool{}
	for _, c := range changes {
		if c.address.Type == schema.ReservationBlock && c.after != nil && c.swaysScheduling() {
			isChanged[c.address] = true
		}
	}
	if len(isChanged) == 0 || len(trial.nodes()) == 0 {
		return nil
	}
	for _, window := range trial.windows() {
		wasKept := func(before scheduler.WindowStatus) bool {
			return before.Address == window.Address && before.Fault == ""
		}
		if window.Fault != "" && (isChanged[window.Address] || slices.ContainsFunc(trial.liveWindows(), wasKept)) {
			problems = append(problems, fmt.Sprintf("%s cannot be kept: %s", window.Address, window.Fault))
		}
	}
	return problems
}

// reservationDrift finds the reservations that cannot be kept with the change, and those that only it lets be kept.
func reservationDrift(live Live, desired *trial, actions Actions) (left, mended []deviation) {
	left = brokenReservations(live, desired.windows(), func(part schema.Snapshot) *scheduler.Scheduler {
		return scheduler.NewReconfigured(part, live.Now, desired.desired, actions.Update, actions.Cancel...)
	})
	if actions.Changed {
		mended = without(brokenReservations(live, desired.liveWindows(), scheduler.New), left)
	}
	return left, mended
}

// brokenReservations takes the windows of an idle cluster. Where nodes stand in for lost ones, what runs
// there bears on the answer, so it has a cluster with just those jobs indexed.
func brokenReservations(live Live, windows []scheduler.WindowStatus, index func(schema.Snapshot) *scheduler.Scheduler) (found []deviation) {
	var nodes []schema.NodeName
	for _, window := range windows {
		if window.HasStandIns {
			nodes = append(nodes, window.Nodes...)
		}
	}
	if nodes != nil {
		s := index(schema.Snapshot{Spec: live.Snapshot.Spec, Nodes: live.Snapshot.Nodes, Jobs: jobsOn(live.Snapshot.Jobs, setOf(nodes))})
		s.SetTime(live.Now)
		windows = s.Windows()
	}
	for _, window := range windows {
		if window.Fault != "" {
			found = append(found, deviation{subject{address: window.Address}, "cannot be kept: " + window.Fault})
		}
	}
	return found
}

// jobsOn keeps the jobs that have a task, or reserved room, on any of the given nodes.
func jobsOn(jobs []schema.Job, nodes map[schema.NodeName]bool) (found []schema.Job) {
	runsThere := func(task schema.Task) bool { return task.State.HoldsRoom() && nodes[task.Attempt.Node] }
	isThere := func(reserved schema.Allocation) bool { return nodes[reserved.Node] }
	for index := range jobs {
		if job := &jobs[index]; slices.ContainsFunc(job.Tasks, runsThere) || slices.ContainsFunc(job.Reserved, isThere) {
			found = append(found, *job)
		}
	}
	return found
}
