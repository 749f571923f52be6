package codegraph

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/wire/refusal"
)

// viewStore knows every view on disk, and keeps each company within its quota.
type viewStore struct {
	folder string
	limits config.Limits
	// stop ends a view's process, and waits for it.
	stop func(*view)

	mu        sync.Mutex
	companies map[string]map[string]*view // by folder name; read from disk when first needed
}

// The suffix keeps Acme and acme apart where the file system ignores case.
func folderName(company string) string {
	return fmt.Sprintf("%s.%.4x", company, sha256.Sum256([]byte(company)))
}

func (s *viewStore) viewsIn(name string) map[string]*view {
	views, known := s.companies[name]
	if !known {
		views = map[string]*view{}
		company := strings.TrimSuffix(name, filepath.Ext(name))
		entries, _ := os.ReadDir(filepath.Join(s.folder, name))
		for _, entry := range entries {
			views[entry.Name()] = openView(company, filepath.Join(s.folder, name, entry.Name()))
		}
		s.companies[name] = views
	}
	return views
}

func (s *viewStore) list(company string) []*view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.viewsIn(folderName(company))))
}

// acquire keeps the target's view on disk until it is released.
func (s *viewStore) acquire(target *Target) *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := folderName(target.company)
	views := s.viewsIn(name)
	v := views[target.id]
	if v == nil {
		v = openView(target.company, filepath.Join(s.folder, name, target.id))
		views[target.id] = v
	}
	if v.mirror == nil {
		v.site = target.site
		source := target.Checkout()
		if target.workspace != "" {
			source = filepath.Join(filepath.Dir(s.folder), target.workspace)
		}
		v.mirror = checkout.NewMirror(checkout.Options{
			Source: source, Original: target.Checkout(), Outside: target.site.Outside, Copy: v.filesFolder(),
			Rules: target.Matcher(), MaxFileBytes: s.limits.MaxFileBytes,
			Reserve: func(copyBytes int64) error { return s.reserve(v, copyBytes+v.indexBytes()) },
		})
	}
	v.users++
	return v
}

// acquireOthers keeps the ready views of some checkouts on disk, until each is released.
func (s *viewStore) acquireOthers(company string, checkouts ...string) (found []*view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.viewsIn(folderName(company)) {
		if folder, status := v.status(); status.State == Ready && slices.Contains(checkouts, folder) {
			v.users++
			found = append(found, v)
		}
	}
	return found
}

// leave is release for those who only looked, so that the view still grows old.
func (s *viewStore) leave(v *view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.users--
}

// retain is acquire for work that outlives a caller who holds the view.
func (s *viewStore) retain(v *view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.users++
}

func (s *viewStore) release(v *view) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.users--
	v.lastUsed = time.Now()
}

// reserve lets a view grow, at the cost of the company's longest unused ones.
func (s *viewStore) reserve(v *view, bytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	views := s.viewsIn(filepath.Base(filepath.Dir(v.folder)))
	total, pinned := bytes, bytes
	var unused []*view
	for _, other := range views {
		if other == v {
			continue
		}
		total += other.bytes.Load()
		if other.users > 0 {
			pinned += other.bytes.Load()
		} else {
			unused = append(unused, other)
		}
	}
	if pinned > s.limits.CompanyDiskBytes {
		return refusal.New(refusal.QuotaExceeded, "the company's indexes would pass limits.companyDiskBytes (%d); "+
			"narrow the binding or its allowedPaths, or have the operator raise the limit", s.limits.CompanyDiskBytes)
	}
	slices.SortFunc(unused, func(a, b *view) int { return a.lastUsed.Compare(b.lastUsed) })
	for i := 0; total > s.limits.CompanyDiskBytes && i < len(unused); i++ {
		total -= unused[i].bytes.Load()
		s.discard(views, unused[i])
	}
	v.bytes.Store(bytes)
	return nil
}

// discard moves a view aside at once, so that no caller waits for its deletion.
func (s *viewStore) discard(views map[string]*view, v *view) {
	s.stop(v)
	v.closeMirror()
	delete(views, filepath.Base(v.folder))
	if bin, err := os.MkdirTemp(s.folder, "discarded-"); err == nil {
		_ = os.Rename(v.folder, filepath.Join(bin, "view")) // a view that was never built has no folder
		go os.RemoveAll(bin)
	}
}

func (v *view) closeMirror() {
	if v.mirror != nil {
		v.mirror.Close()
		v.mirror = nil
	}
}

// collect stops watching idle views, and deletes those that nobody has used for long.
func (s *viewStore) collect() {
	entries, _ := os.ReadDir(s.folder)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == "" {
			_ = os.RemoveAll(filepath.Join(s.folder, entry.Name())) // a deletion that was cut off
			continue
		}
		s.mu.Lock()
		views := s.viewsIn(entry.Name())
		for _, v := range views {
			switch idle := time.Since(v.lastUsed); {
			case v.users > 0:
			case idle > s.limits.ViewRetention.Duration():
				s.discard(views, v)
			case idle > s.limits.ProcessIdle.Duration():
				v.rest()
			case v.mirror != nil:
				v.saveLastUse()
			}
		}
		s.mu.Unlock()
	}
}

func (v *view) saveLastUse() { _ = os.Chtimes(v.folder, v.lastUsed, v.lastUsed) }

// rest frees the view's watcher, of which the kernel has few.
func (v *view) rest() {
	if v.mirror != nil {
		v.saveLastUse()
		v.closeMirror()
	}
}

func (s *viewStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, views := range s.companies {
		for _, v := range views {
			if v.users == 0 {
				v.rest()
			}
		}
	}
}
