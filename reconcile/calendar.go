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
	left = brokenReservations(live, desired.windows(), func() *scheduler.Scheduler { return applied(live, desired.desired, actions) })
	if actions.Changed {
		mended = without(brokenReservations(live, desired.liveWindows(), func() *scheduler.Scheduler { return scheduler.New(live.Snapshot) }), left)
	}
	return left, mended
}

// brokenReservations takes the windows of an idle cluster, and calls withJobs only if what runs bears on the answer.
func brokenReservations(live Live, windows []scheduler.WindowStatus, withJobs func() *scheduler.Scheduler) (found []deviation) {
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
