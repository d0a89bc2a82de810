package leader

import (
	"cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// backlog counts each user's submitted jobs of which no task has been placed yet.
type backlog map[schema.UserName]int

// recount takes note of a job that is new or has changed.
func (b backlog) recount(entry *jobEntry, job *schema.Job) {
	waits := !job.Declared && !job.Finished() && len(job.Tasks) == 0
	switch user := job.Spec.User; {
	case waits == entry.isInBacklog:
	case waits:
		b[user]++
	case b[user] > 1:
		b[user]--
	default:
		delete(b, user)
	}
	entry.isInBacklog = waits
}

// checkBacklog counts each submission as one that will wait.
func (s *state) checkBacklog(caller Caller, submissions []api.Submission) error {
	added, most := backlog{}, s.live.Spec.Cluster.MaxWaitingJobs
	for index := range submissions {
		user := cmp.Or(submissions[index].Spec.User, caller.Name)
		if added[user]++; s.jobs.backlog[user]+added[user] > most {
			return refuse(api.TooLarge, "this would take %.300s past the cluster's max_waiting_jobs of %d, with %d waiting now: "+
				"let some start, cancel some, or submit them as one array", user, most, s.jobs.backlog[user])
		}
	}
	return nil
}
