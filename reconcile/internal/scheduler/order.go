package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/schema"
)

// Await has a live job wait for other runs than before, and for the begin that its spec now has.
func (s *Scheduler) Await(now time.Time, id schema.JobID, dependencies []schema.Dependency) {
	if j := s.cluster.Jobs[id]; j != nil && j.Verdict == "" {
		lifecycle.Await(s.cluster, now, j, dependencies)
	}
}

// Announce tells the jobs that wait for one, which the scheduler has never had, that it has finished.
func (s *Scheduler) Announce(now time.Time, ended *schema.Job) {
	lifecycle.Announce(s.cluster, now, ended)
}

// Dependants returns the live jobs that name a job, by id and on the same terms as Job.
func (s *Scheduler) Dependants(id schema.JobID) (records []*schema.Job) {
	for _, j := range s.cluster.Dependants(id) {
		records = append(records, j.Job)
	}
	return records
}
