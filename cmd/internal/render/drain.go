package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Drained returns a line for each node, and one for the jobs that were evicted.
func Drained(result api.DrainResult) string {
	var text strings.Builder
	for _, node := range result.Nodes {
		outcome := "is drained"
		if node.State == schema.NodeLost {
			outcome = "is lost, and stays drained if it comes back"
		} else if node.Tasks > 0 {
			outcome = fmt.Sprintf("is draining, with %s left", Count(node.Tasks, "task"))
		}
		text.WriteString(nodeOutcome(node.Name, node.Simulated, outcome))
	}
	return text.String() + evictedJobs(result.Evicted)
}

func evictedJobs(evicted []schema.JobID) string {
	if len(evicted) == 0 {
		return ""
	}
	ids := make([]string, len(evicted))
	for index, id := range evicted {
		ids[index] = id.String()
	}
	return fmt.Sprintf("Evicted tasks of %s: %s.\n", Count(len(ids), "job"), strings.Join(ids, ", "))
}

// DrainPreview returns a line for each node that would be drained, and the jobs that would be evicted.
func DrainPreview(preview api.DrainPreview) string {
	var text strings.Builder
	for _, node := range preview.Nodes {
		text.WriteString(nodeOutcome(node.Name, node.Simulated, "would be drained, and has "+Count(node.Tasks, "task")))
	}
	return text.String() + "\n" + cmp.Or(victims(preview.Victims), "No task would be evicted.\n")
}

// Resumed says of each node whether it takes work now, and then which jobs were evicted.
func Resumed(nodes []api.ResumedNode) string {
	var text strings.Builder
	var evicted []schema.JobID
	for _, node := range nodes {
		outcome := "is ready"
		switch {
		case node.DeclaredDrain != "":
			outcome = fmt.Sprintf("is still drained by the configuration: take drain = true out of %s, and apply", node.DeclaredDrain)
		case nodeState(node.Node) != string(schema.NodeReady):
			outcome = joinSet(": ", "is not drained, but is "+nodeState(node.Node), node.Message)
		}
		text.WriteString(nodeOutcome(node.Name, node.Simulated, outcome))
		evicted = append(evicted, node.Evicted...)
	}
	return text.String() + evictedJobs(evicted)
}

// Removed returns a line for each node.
func Removed(names []schema.NodeName) string {
	var text strings.Builder
	for _, name := range names {
		text.WriteString(nodeOutcome(name, false, "is removed"))
	}
	return text.String()
}

func nodeOutcome(name schema.NodeName, simulated bool, outcome string) string {
	return console.Safe(joinSet(" ", "Node", string(name), simulatedMark(simulated), outcome)) + ".\n"
}

// drainedBy says who drains a node, when and why, as in "by ada at …: fan swap", or is empty.
func drainedBy(node api.Node) string {
	var declared, ordered string
	if node.DeclaredDrain != "" {
		declared = "by the configuration's " + node.DeclaredDrain
	}
	if drain := node.Drain; drain != nil {
		ordered = joinSet(": ", fmt.Sprintf("by %s at %s", drain.By, moment(drain.At)), drain.Reason)
	}
	return joinSet(", and ", declared, ordered)
}
