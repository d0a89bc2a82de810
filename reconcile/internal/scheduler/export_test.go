package scheduler

// Restless reports whether the last Schedule ended on its bound of idle rounds.
func (s *Scheduler) Restless() bool { return s.progress.reserved }

// CrowdCache leaves room for only so many more items, after which the cache is cleaned.
func (s *Scheduler) CrowdCache(room int) {
	s.cache.spent = cachedItems + cachedItemsPerNode*len(s.nodes) - room
}
