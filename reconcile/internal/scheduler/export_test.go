package scheduler

// Restless reports whether the last Schedule ended on its bound of idle rounds.
func (s *Scheduler) Restless() bool { return s.progress.reserved }

// CrowdCache leaves room for only so many more items, after which the cache is cleaned.
func (s *Scheduler) CrowdCache(room int) {
	s.cache.spent = cachedItems + cachedItemsPerNode*len(s.nodes) - room
}

// CachedProspects counts what the cache holds for clearings, and says how many items it may hold in all.
func (s *Scheduler) CachedProspects() (items, most int) {
	for _, known := range s.cache.prospects {
		items += len(known.allowed)
		for _, waiting := range known.domains {
			items += waiting.Len()
		}
	}
	return items, cachedItems + cachedItemsPerNode*len(s.nodes)
}
