package codegraph

// Load is how full the pool and the cache are.
type Load struct{ Processes, Waiting, CachedBytes int }

// Load returns it as it is now.
func (s *Service) Load() Load {
	cached := int(s.answers.cache.WeightedSize())
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return Load{Processes: len(s.pool.slots), Waiting: len(s.pool.waiting), CachedBytes: cached}
}
