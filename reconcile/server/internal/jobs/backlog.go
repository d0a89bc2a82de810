package jobs

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/schema"
)

// maxWaitingBytes keeps one user's sweep from filling etcd, where no one could then cancel it.
const maxWaitingBytes = 256 << 20

// dependencyBytes is about what a dependency takes in a job's record.
const dependencyBytes = 64

// backlog holds the load of each user's submitted jobs of which no task has been placed yet.
type backlog map[schema.UserName]load

// load is a number of jobs, and the bytes of their commands, env and attachments.
type load struct{ jobs, bytes int }

func loadOf(spec *schema.JobSpec, attachedBytes int) load {
	one := load{jobs: 1, bytes: attachedBytes}
	for _, word := range spec.Command {
		one.bytes += len(word)
	}
	for name, value := range spec.Env {
		one.bytes += len(name) + len(value)
	}
	for _, role := range spec.Roles {
		one.bytes += loadOf(&schema.JobSpec{Command: role.Command, Env: role.Env}, 0).bytes
	}
	for _, reference := range spec.Awaited() {
		one.bytes += len(reference) + dependencyBytes
	}
	return one
}

func (l load) plus(other load) load { return load{l.jobs + other.jobs, l.bytes + other.bytes} }

func (l load) minus(other load) load { return load{l.jobs - other.jobs, l.bytes - other.bytes} }

// recount takes note of a job that is new or has changed. A submitted job's load never changes.
func (b backlog) recount(known *entry, job *schema.Job) {
	waits := !job.Declared && !job.Finished() && !job.HasStarted()
	switch user := job.Spec.User; {
	case waits == known.isInBacklog:
	case waits:
		b[user] = b[user].plus(loadOf(job.Spec, known.attachedBytes))
	case b[user].jobs > 1:
		b[user] = b[user].minus(loadOf(job.Spec, known.attachedBytes))
	default:
		delete(b, user)
	}
	known.isInBacklog = waits
}

// CheckBacklog refuses a request that would leave a user with too many waiting jobs.
func (x *Index) CheckBacklog(request *admission.Request) error {
	return x.backlog.checkRoom(request.Submissions, &x.attachments, x.scheduler.Spec().Cluster.MaxWaitingJobs)
}

// checkRoom counts each submission as one that will wait, and each attachment that is not yet stored once.
func (b backlog) checkRoom(submissions []admission.Submission, stored *store.Attachments, maxJobs int) error {
	added, counted := backlog{}, map[store.Digest]bool{}
	for index := range submissions {
		user := submissions[index].Spec.User
		attachedBytes := 0
		for _, attachment := range submissions[index].Attachments {
			if stored.ByDigest[attachment.Digest] == nil && !counted[attachment.Digest] {
				attachedBytes += attachment.Bytes
				counted[attachment.Digest] = true
			}
		}
		added[user] = added[user].plus(loadOf(&submissions[index].Spec, attachedBytes))
		switch total := b[user].plus(added[user]); {
		case total.jobs > maxJobs:
			return api.Errorf(api.TooLarge, "this would take %.300s past the cluster's max_waiting_jobs of %d, with %d waiting now: "+
				"let some start, cancel some, or submit them as one array", user, maxJobs, b[user].jobs)
		case total.bytes > maxWaitingBytes:
			return api.Errorf(api.TooLarge, "the commands, env and scripts of %.300s's waiting jobs would pass the limit of %d MiB: "+
				"let some start, cancel some, or move what they share into one script or an env_file", user, maxWaitingBytes>>20)
		}
	}
	return nil
}
