package scheduler

import "github.com/clusterctl/clusterctl/schema"

// DropAdmin makes a live job no longer an admin's. That sways no decision.
func (s *Scheduler) DropAdmin(id schema.JobID) {
	if record := s.Job(id); record != nil && record.ByAdmin {
		record.ByAdmin = false
		s.journal.jobChanged(record)
	}
}
