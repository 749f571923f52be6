package engine

import "sync"

// Callers choose the keys, as by matching each subset of many policies, so only this many are kept.
const mostKept = 16

// few remembers some answers. Its zero value is ready, and costs nothing until it is used.
type few[V any] struct {
	mu    sync.RWMutex
	known map[string]V
}

func (f *few[V]) get(key string) (V, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	value, known := f.known[key]
	return value, known
}

func (f *few[V]) put(key string, value V) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known == nil || len(f.known) == mostKept {
		f.known = map[string]V{}
	}
	f.known[key] = value
}
