package render

import (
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
	if len(result.Evicted) > 0 {
		ids := make([]string, len(result.Evicted))
		for index, id := range result.Evicted {
			ids[index] = id.String()
		}
		fmt.Fprintf(&text, "Evicted tasks of %s: %s.\n", Count(len(ids), "job"), strings.Join(ids, ", "))
	}
	return text.String()
}

// Resumed says of each node whether it takes work now.
func Resumed(nodes []api.Node) string {
	var text strings.Builder
	for _, node := range nodes {
		outcome := "is ready"
		switch {
		case node.DeclaredDrain != "":
			outcome = fmt.Sprintf("is still drained by the configuration: take drain = true out of %s, and apply", node.DeclaredDrain)
		case nodeState(node) != string(schema.NodeReady):
			outcome = joinSet(": ", "is not drained, but is "+nodeState(node), node.Message)
		}
		text.WriteString(nodeOutcome(node.Name, node.Simulated, outcome))
	}
	return text.String()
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
