package reconcile

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// windowWarnings finds the windows that miss a node or have none, the reservations that their queues cannot fill,
// and the windows that a change adds too late.
func windowWarnings(trial *trial, changes []change) []api.Warning {
	var empty, misnamed, idle, over mistake
	isLive := map[schema.Address]bool{}
	for _, window := range trial.windows() {
		isLive[window.Address] = true
		if len(trial.nodes()) == 0 {
			continue
		}
		name := schema.WindowName(window.Address.Name)
		declared := trial.desired.Reservations[name]
		if window.Address.Type == schema.MaintenanceBlock {
			declared = schema.Booking{Window: trial.desired.Maintenance[name]}
		}
		if unknown := unknownHosts(trial, declared.Hosts); len(window.Nodes) == 0 && window.Fault == "" {
			empty.add(window.Address, "it matches no node", "")
		} else if unknown != nil {
			misnamed.add(window.Address, "no node fits these of its hosts: "+listed(unknown), listed(unknown))
		}
		if why := exceedsLimits(trial, declared); why != "" {
			idle.add(window.Address, why, "")
		}
	}
	for _, c := range changes {
		isWindow := c.address.Type == schema.MaintenanceBlock || c.address.Type == schema.ReservationBlock
		if isWindow && c.after != nil && !isLive[c.address] {
			over.add(c.address, "its end has passed, so it does nothing", "")
		}
	}
	return slices.Concat(empty.warnings(), misnamed.warnings(), idle.warnings(), over.warnings())
}

// unknownHosts returns the names that some patterns spell out and that no node has. A pattern with a wildcard is unknown if it fits none.
func unknownHosts(trial *trial, patterns []schema.HostPattern) (unknown []string) {
	if len(patterns) == 0 {
		return nil
	}
	isKnown := map[schema.NodeName]bool{}
	for _, status := range trial.nodes() {
		isKnown[status.Node.Name] = true
	}
	for _, pattern := range patterns {
		names, _ := pattern.Names(len(isKnown) + maxListed)
		for _, name := range names {
			if !isKnown[name] {
				unknown = append(unknown, string(name))
			}
		}
		matches, _ := pattern.Matcher() // The spec is valid.
		if len(names) == 0 && !slices.ContainsFunc(trial.nodes(), func(status scheduler.NodeStatus) bool { return matches(status.Node.Name) }) {
			unknown = append(unknown, string(pattern))
		}
	}
	return unknown
}

// exceedsLimits says how a reservation has more than the limits of its queues let them use together, or returns "".
// It goes by limits that are amounts, in queues without partition blocks.
func exceedsLimits(trial *trial, declared schema.Booking) string {
	for _, resource := range declared.Resources.Resources() {
		reserved, usable := declared.Resources[resource], schema.Quantity(0)
		for _, name := range declared.Queues {
			most := reserved
			for _, above := range trial.desired.Lineage(name) {
				queue := trial.desired.Queues[above]
				if limit, isLimited := queue.Limit.Portion(resource); isLimited && limit.Percent == 0 && len(queue.Partitions) == 0 {
					most = min(most, limit.Quantity)
				}
				if limit, isLimited := queue.TotalLimit.Portion(resource); isLimited && limit.Percent == 0 {
					most = min(most, limit.Quantity)
				}
			}
			usable += most
		}
		if usable < reserved {
			return fmt.Sprintf("it keeps %s, and the limits of its queues let them use %s", schema.Amount{resource: reserved}, resource.Format(usable))
		}
	}
	return ""
}
