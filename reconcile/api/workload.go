package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// The routes that give what a simulation needs.
const (
	// WorkloadRoute answers with a Workload of the live jobs. With all=true it adds finished
	// ones, and with job=JOB it has that one alone.
	WorkloadRoute Route = "GET /v1/workload"
	// FleetRoute answers with a list of schema.Node, by name: the nodes as they describe themselves,
	// before the configuration. A device that is excluded for a fault is not healthy there.
	// With node=NAME it has that one alone.
	FleetRoute Route = "GET /v1/fleet"
)

// Workload is what a cluster's jobs asked for, and for how long, as docs/formats.md describes.
type Workload struct {
	// At is when it was read, by the leader's clock.
	At time.Time `json:"at"`
	// Jobs are ordered by id.
	Jobs []WorkloadJob `json:"jobs"`
}

// WorkloadJob is a job as a simulation replays it.
type WorkloadJob struct {
	ID    schema.JobID    `json:"id"`
	Name  schema.JobName  `json:"name"`
	State schema.JobState `json:"state"`
	// Declared jobs come from a configuration. Former ones have since been replaced or removed.
	Declared bool `json:"declared"`
	Former   bool `json:"former"`
	// Spec has no command, env, env_file, workdir or description. It names the jobs that it waits for by their ids.
	Spec schema.JobSpec `json:"spec"`
	// SubmittedAt is no earlier than the start of the workload. It is zero for a declared job that
	// had ended by then, which is listed only so that it is not taken for one that still runs.
	SubmittedAt time.Time `json:"submitted_at,omitzero"`
	// Durations says, by index, how long each task needs. It is null for a task with no known
	// end, and stops before the first task that was never placed.
	Durations []*schema.Duration `json:"durations"`
	// Estimated says that one of them is not the length of a whole run.
	Estimated bool `json:"estimated"`
	// CancelAfter is set for a job that was cancelled with a task of no known end. It counts from SubmittedAt.
	CancelAfter *schema.Duration `json:"cancel_after"`
}
