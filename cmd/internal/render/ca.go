package render

import (
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// CA describes the cluster's CA, who has yet to trust it, and what to do for them.
func CA(status api.CAStatus) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The CA's fingerprint is %s.\n", status.Fingerprint)
	switch {
	case status.RotatedAt.IsZero():
		return text.String()
	case status.Overlap:
		fmt.Fprintf(&text, "It was made at %s. The old CA works until `clusterctl ca finish`.\n", moment(status.RotatedAt))
	default:
		fmt.Fprintf(&text, "It was made at %s. The old CA no longer works.\n", moment(status.RotatedAt))
	}
	if len(status.OldTokens)+len(status.OldJobs) == 0 {
		return text.String() + "No node, token or job needs the old CA.\n"
	}
	nodes, tokens, jobs := table{{"NODE", "CREDENTIAL"}}, table{{"TOKEN", "NAME", "ROLE"}}, table{{"JOB", "NAME", "USER"}}
	for _, token := range status.OldTokens {
		if token.Role == api.NodeRole {
			nodes.add(string(token.Name), string(token.ID))
		} else {
			tokens.add(string(token.ID), string(token.Name), string(token.Role))
		}
	}
	for _, job := range status.OldJobs {
		jobs.add(job.ID.String(), string(job.Name), string(job.User))
	}
	forNodes := "Restart each agent once with a new join token."
	forTokens := "Replace what follows each token's dot with the fingerprint above, or revoke it."
	if status.Overlap {
		forNodes = "A running agent follows within 20 seconds. Upgrade an older one, or restart it with a new join token."
		forTokens = "A login follows at its next command. In any other token, replace what follows the dot with the fingerprint above."
	}
	text.WriteString("\nThese are not known to trust the new CA.\n")
	section := func(rows table, advice string) {
		if len(rows) > 1 {
			fmt.Fprintf(&text, "\n%s%s\n", rows, advice)
		}
	}
	section(nodes, forNodes)
	section(tokens, forTokens)
	section(jobs, "Their tasks run on, but need the old CA to call clusterctl or start MPI ranks. Let those that do so end, or requeue them.")
	return text.String()
}
