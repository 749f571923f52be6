package labels

import (
	"sync"

	"github.com/maypok86/otter/v2"
)

const rememberedHolders = 20_000

// Recent is what this process last saw of each holder. It is only a guess, which the commit checks.
// The zero value is ready for use.
type Recent struct {
	once sync.Once
	sets *otter.Cache[Holder, Set]
}

func (r *Recent) cache() *otter.Cache[Holder, Set] {
	r.once.Do(func() { r.sets = otter.Must(&otter.Options[Holder, Set]{MaximumSize: rememberedHolders}) })
	return r.sets
}

// Guess is empty for a holder that was not seen.
func (r *Recent) Guess(holder Holder) Set {
	set, _ := r.cache().GetIfPresent(holder)
	return set
}

// Note replaces the guess.
func (r *Recent) Note(holder Holder, set Set) { r.cache().Set(holder, set) }
