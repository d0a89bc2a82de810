package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxProblems      = 500
	maxProblemLength = 500
	// maxDeclaredHosts bounds the names that the pools' patterns are expanded to, as in a plan.
	maxDeclaredHosts = 50_000
)

// problem is something that will not mend by itself, or that keeps work from running.
type problem struct {
	Subject string `json:"subject"`
	// What is a word or two, and Why the rest.
	What  string    `json:"what"`
	Why   string    `json:"why"`
	Since time.Time `json:"since,omitzero"`
	// IsFault tells what has broken from what someone chose or must only wait for.
	IsFault bool `json:"fault,omitempty"`
	// At most one of these says what the subject leads to.
	Node   schema.NodeName   `json:"node,omitempty"`
	Job    schema.JobID      `json:"job,omitzero"`
	Queue  schema.QueueName  `json:"queue,omitempty"`
	Reason schema.ReasonCode `json:"reason,omitempty"`
}

// findProblems returns the faults first. Those of nodes come last among them, since they can be thousands.
func findProblems(summary *view.Summary, nodes []*view.NodeSummary) []problem {
	found := slices.Concat(clusterProblems(summary), jobProblems(summary))
	for _, node := range nodes {
		found = append(found, nodeProblems(node)...)
	}
	found = slices.Concat(found, missingNodes(summary), unattendedJobs(summary))
	faults, others := []problem{}, []problem{}
	for _, each := range found {
		each.Why = shorten(each.Why, maxProblemLength)
		if each.IsFault {
			faults = append(faults, each)
		} else {
			others = append(others, each)
		}
	}
	return append(faults, others...)
}

func clusterProblems(summary *view.Summary) (found []problem) {
	if sync := summary.Status.Sync; sync != nil && sync.State != api.Synced {
		found = append(found, problem{Subject: "sync", What: string(sync.State), Why: sync.Message, Since: sync.Since, IsFault: true})
	}
	for _, window := range summary.Status.Windows {
		if window.Fault != "" {
			found = append(found, problem{Subject: window.Address.String(), What: "cannot be kept", Why: window.Fault, IsFault: true})
		}
	}
	for _, queue := range summary.Queues {
		each := problem{Subject: "queue " + string(queue.Name), Queue: queue.Name}
		if allowance := queue.Allowance; allowance != nil && allowance.IsSpent {
			each.What, each.Why = "allowance spent", fmt.Sprintf("it has used its %g GPU-hours for this %s", allowance.GPUHours, allowance.Period)
			found = append(found, each)
		}
		if queue.State == schema.QueuePaused && queue.PendingJobs > 0 {
			each.What, each.Why = "paused", "its waiting jobs do not start until an apply opens it"
			found = append(found, each)
		}
	}
	return found
}

func jobProblems(summary *view.Summary) (found []problem) {
	for _, job := range summary.Drifted {
		found = append(found, problem{
			Subject: "job " + string(job.Name), Job: job.ID, What: "drifted", Since: job.EndedAt, IsFault: true,
			Why: "it is declared, and " + job.Message,
		})
	}
	slices.SortFunc(found, func(a, b problem) int { return compareNaturally(a.Subject, b.Subject) })
	for _, reason := range []schema.ReasonCode{schema.ReasonNeverFits, schema.ReasonNodeFailures, schema.ReasonNoServer} {
		count := 0
		var oldest *view.JobSummary
		for index := range summary.Jobs {
			if summary.Jobs[index].Reason == reason {
				count++
				oldest = &summary.Jobs[index]
			}
		}
		if count == 1 {
			found = append(found, problemOf(oldest, string(reason)))
		} else if count > 1 {
			why := fmt.Sprintf("such as job %s: %s", oldest.ID, oldest.Message)
			found = append(found, problem{Subject: fmt.Sprintf("%d jobs", count), Reason: reason, What: string(reason), Why: why})
		}
	}
	return found
}

// unattendedJobs has those that hold idle GPUs, and those that stay paused until someone looks into why.
func unattendedJobs(summary *view.Summary) (found []problem) {
	hasDrifted := map[schema.JobID]bool{}
	for _, job := range summary.Drifted {
		hasDrifted[job.ID] = true
	}
	for index := range summary.Jobs {
		switch job := &summary.Jobs[index]; {
		case job.IsPausedByScheduler && !hasDrifted[job.ID]:
			found = append(found, problemOf(job, "paused"))
		case job.IsIdle:
			found = append(found, problemOf(job, "idle GPUs"))
		}
	}
	return found
}

func problemOf(job *view.JobSummary, what string) problem {
	return problem{Subject: strings.TrimSpace(fmt.Sprintf("job %s %s", job.ID, job.Name)), Job: job.ID, What: what, Why: job.Message}
}

func nodeProblems(node *view.NodeSummary) (found []problem) {
	add := func(each problem) {
		each.Subject, each.Node = "node "+string(node.Node.Name), node.Node.Name
		found = append(found, each)
	}
	if node.Node.Lost { // What it last said of its hardware is out of date.
		add(problem{What: "lost", Why: node.LostCause, Since: since(node), IsFault: true})
		return found
	}
	if node.Message != "" {
		add(problem{What: "unavailable", Why: node.Message, IsFault: true})
	}
	if drain := node.Node.Drain; drain != nil {
		add(problem{What: string(node.State), Why: strings.TrimSuffix(fmt.Sprintf("by %s: %s", drain.By, drain.Reason), ": "), Since: drain.At})
	}
	usable := schema.Amount{}
	maps.Copy(usable, node.Node.Resources)
	var faults []string
	for _, status := range node.Devices {
		if device := status.Device; status.Excluded == "" {
			usable[device.Type] += device.Type.Unit()
		} else if status.Faulty {
			faults = append(faults, fmt.Sprintf("%s %d: %s", device.Type, device.Index, cmp.Or(device.Reason, status.Excluded)))
		}
	}
	if len(faults) > 0 {
		add(problem{What: "device fault", Why: strings.Join(faults, "; "), IsFault: true})
	}
	for _, resource := range node.Expect.Resources() {
		if expected := node.Expect[resource]; usable[resource] < expected {
			why := fmt.Sprintf("it has %s usable %s, and should have %s", resource.Format(usable[resource]), resource, resource.Format(expected))
			add(problem{What: "short of expect", Why: why, IsFault: true})
		}
	}
	for _, provider := range node.Node.Providers {
		if provider.Error != "" && !strings.Contains(node.Message, provider.Error) { // A health check's failure is the message.
			add(problem{What: provider.Name + " fails", Why: provider.Error, IsFault: true})
		}
	}
	return found
}

// missingNodes has one problem for all the nodes that the configuration names and that have not registered.
func missingNodes(summary *view.Summary) []problem {
	missing := map[schema.NodeName]bool{}
	for name := range summary.Spec.Nodes {
		missing[name] = true
	}
	left := maxDeclaredHosts
	for _, pool := range slices.Sorted(maps.Keys(summary.Spec.NodePools)) {
		for _, pattern := range summary.Spec.NodePools[pool].Hosts {
			names, _ := pattern.Names(left) // One that does not fit has none.
			left -= len(names)
			for _, name := range names {
				missing[name] = true
			}
		}
	}
	for index := range summary.Nodes {
		delete(missing, summary.Nodes[index].Node.Name)
	}
	if len(missing) == 0 {
		return nil
	}
	names := view.All(slices.SortedFunc(maps.Keys(missing), compareNaturally), func(name schema.NodeName) string { return string(name) })
	each := problem{Subject: "node " + names[0], What: "missing", Why: "it is declared, and has not registered", IsFault: true}
	if len(names) > 1 {
		each.Subject, each.Why = fmt.Sprintf("%d nodes", len(names)), "declared, and not registered: "+strings.Join(names, ", ")
	}
	return []problem{each}
}
