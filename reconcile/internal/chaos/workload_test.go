//go:build linux && cgo

package chaos

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	headRole   schema.RoleName = "head"
	workerRole schema.RoleName = "worker"
)

// job is a job to submit, and how it must end whatever the faults.
type job struct {
	id      schema.JobID
	spec    schema.JobSpec
	verdict schema.JobState
	// awaited is nil unless it waits for another job.
	awaited  *job
	requires schema.Requirement
}

// drawJob returns a single task, an array, a gang or a job with roles. It may wait for an earlier job.
func drawJob(random *rand.Rand, earlier []*job) *job {
	j := &job{spec: schema.NewJobSpec(), verdict: schema.JobSucceeded}
	j.spec.Queue = []schema.QueueName{"red", "blue"}[random.IntN(2)]
	j.spec.Resources = gpus(1 + random.IntN(2))
	j.spec.Ports = map[schema.PortName]schema.PortRequest{"own": {Count: 1}}
	// Large jobs leave the leader's memory sooner once they have finished, so that faults strike that too.
	j.spec.Env = schema.Environment{"PADDING": strings.Repeat("x", 16<<10)}
	duration := time.Duration(100+random.IntN(2400)) * time.Millisecond
	if random.IntN(8) == 0 { // It would still be running when a lost node's tasks are replaced.
		duration += nodeLostAfter + 2*time.Second
	}
	j.spec.Command = taskCommand(duration, 0)
	switch random.IntN(12) {
	case 0:
		j.spec.Command = taskCommand(duration, 1)
		j.verdict = schema.JobFailed
	case 1, 2:
		workers := 1 + random.IntN(2)
		j.spec.Replicas = 1 + workers
		j.spec.Roles = map[schema.RoleName]schema.Role{
			headRole:   {Replicas: 1, Leader: true},
			workerRole: {Replicas: workers, Resources: gpus(1), Command: taskCommand(untilStopped, 0)},
		}
	case 3, 4, 5, 6:
		j.spec.Replicas = 2 + random.IntN(2)
		j.spec.Gang = random.IntN(2) == 0
	}
	if len(earlier) > 0 && random.IntN(3) == 0 {
		// One of the last few is mostly live, and any other has mostly finished.
		reach := min(len(earlier), []int{4, 4, 4, len(earlier)}[random.IntN(4)])
		j.await(earlier[len(earlier)-1-random.IntN(reach)], schema.Requirements()[random.IntN(len(schema.Requirements()))])
	}
	return j
}

func gpus(count int) schema.Amount {
	return schema.Amount{schema.GPU: schema.Whole * schema.Quantity(count)}
}

func (j *job) await(other *job, requires schema.Requirement) {
	if requires == schema.AfterTask && (j.spec.Roles != nil || other.spec.Roles != nil) {
		requires = schema.AfterSuccess
	}
	if requires == schema.AfterTask {
		j.spec.Replicas, j.spec.Gang = other.spec.Replicas, false
	}
	j.awaited, j.requires = other, requires
	*j.spec.References(requires) = []schema.JobRef{schema.JobRef(other.id.String())}
	hasSucceeded := other.verdict == schema.JobSucceeded
	if requires != schema.AfterAny && hasSucceeded == (requires == schema.AfterFailure) {
		j.verdict = schema.JobCancelled
	}
}

// roleOf returns "" in a job without roles.
func (j *job) roleOf(task int) schema.RoleName {
	switch {
	case j.spec.Roles == nil:
		return ""
	case task == 0:
		return headRole
	default:
		return workerRole
	}
}
