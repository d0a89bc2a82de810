package render

import (
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Status returns the cluster at place at a glance.
func Status(status api.Status, place string) string {
	var fields table
	if status.Version == 0 {
		fields.field("Applied", "nothing yet")
	} else {
		fields.field("Applied", joinSet(" by ", moment(status.AppliedAt), string(status.AppliedBy)))
	}
	fields.field("Message", status.Message)
	fields.field("Commit", string(status.Commit))
	if !status.Scheduling {
		fields.field("Scheduling", "off, since no server is running")
	}
	fields.field("Nodes", nodeTally(status.Nodes, status.UnavailableNodes, status.SimulatedNodes))
	fields.field("Jobs", jobTally(status.Jobs))
	if status.DriftedJobs > 0 {
		fields.field("Drifted", Count(status.DriftedJobs, "declared job")+": `clusterctl plan` says which, and why")
	}
	fields.field("Allocated", usage(status.Allocated, status.Capacity))
	if status.Scheduling {
		first, _, _ := strings.Cut(place, ",")
		fields.field("Web page", strings.TrimRight(strings.TrimSpace(first), "/")+"/")
	}
	if status.Sync != nil {
		fields.syncFields(*status.Sync, status.Scheduling)
	}
	return heading(status.Name, place, status.Version) + "\n\n" + joinSet("\n", fields.String(), windows(status.Windows))
}

func jobTally(counts map[schema.JobState]int) string {
	return tally(counts, schema.JobRunning, schema.JobPending,
		schema.JobSucceeded, schema.JobFailed, schema.JobTimedOut, schema.JobCancelled, schema.JobExpired)
}
