package scheduler

// Restless reports whether the last Schedule ended on its bound of idle rounds.
func (s *Scheduler) Restless() bool { return s.progress.reserved }
