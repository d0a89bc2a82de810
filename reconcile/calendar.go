package reconcile

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// unkeptReservations describes each new or changed reservation that the nodes cannot keep. A cluster
// that has no node yet must be able to take its configuration, so there that is only drift.
func unkeptReservations(trial *trial, changes []change) (problems []string) {
	for _, window := range trial.windows() {
		isChanged := func(c change) bool { return c.address == window.Address && c.swaysScheduling() }
		if window.Fault != "" && slices.ContainsFunc(changes, isChanged) && len(trial.nodes()) > 0 {
			problems = append(problems, fmt.Sprintf("%s cannot be kept: %s", window.Address, window.Fault))
		}
	}
	return problems
}

// reservationDrift finds the reservations that cannot be kept with the change, and those that only it lets be kept.
func reservationDrift(live Live, desired *trial, actions Actions) (left, mended []deviation) {
	left = brokenReservations(live, desired, func() *scheduler.Scheduler { return applied(live, desired.desired, actions) })
	if actions.Changed {
		before := brokenReservations(live, newTrial(live, live.Snapshot.Spec), func() *scheduler.Scheduler { return scheduler.New(live.Snapshot) })
		mended = without(before, left)
	}
	return left, mended
}

// brokenReservations calls withJobs only if what runs bears on the answer.
func brokenReservations(live Live, idle *trial, withJobs func() *scheduler.Scheduler) (found []deviation) {
	windows := idle.windows()
	if slices.ContainsFunc(windows, func(window scheduler.WindowStatus) bool { return window.HasStandIns }) {
		s := withJobs()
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

// windowWarnings finds the maintenance that has no node, and the windows that a change adds too late.
func windowWarnings(live Live, trial *trial, changes []change) []api.Warning {
	var empty, over mistake
	isLive := map[schema.Address]bool{}
	for _, window := range trial.windows() {
		isLive[window.Address] = true
		if window.Address.Type == schema.MaintenanceBlock && len(window.Nodes) == 0 && len(live.Snapshot.Nodes) > 0 {
			empty.add(window.Address, "it matches no node", "")
		}
	}
	for _, c := range changes {
		isWindow := c.address.Type == schema.MaintenanceBlock || c.address.Type == schema.ReservationBlock
		if isWindow && c.after != nil && !isLive[c.address] {
			over.add(c.address, "its end has passed, so it does nothing", "")
		}
	}
	return append(empty.warnings(), over.warnings()...)
}
