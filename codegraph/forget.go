package codegraph

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/regate/regate/internal/wire/refusal"
)

const lookForIdle = 20 * time.Millisecond

// companyLife bounds one company's builds and copies.
type companyLife struct {
	context.Context
	end context.CancelCauseFunc
}

func (s *Service) lifeOf(company string) companyLife {
	entry, isKnown := s.lives.Load(company)
	if !isKnown {
		life, end := context.WithCancelCause(s.life)
		entry, _ = s.lives.LoadOrStore(company, companyLife{life, end})
	}
	life, _ := entry.(companyLife)
	return life
}

// CountViews counts the copies of a company's code on this host.
func (s *Service) CountViews(company string) int { return len(s.views.list(company)) }

// Forget stops a company's builds and processes, and returns once none of its views is on disk.
func (s *Service) Forget(ctx context.Context, company string) error {
	s.lifeOf(company).end(refusal.New(refusal.Unavailable, "the company's indexes are being deleted"))
	defer s.lives.Delete(company)
	for !s.views.discardAll(company) {
		select {
		case <-time.After(lookForIdle):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return s.views.emptyBins(company)
}

// discardAll reports false while any of a company's views is in use.
func (s *viewStore) discardAll(company string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	views := s.viewsIn(folderName(company))
	for _, v := range views {
		if v.users == 0 {
			s.discard(views, v)
		}
	}
	return len(views) == 0
}

// emptyBins finishes every deletion that has begun, and removes the company's folder with whatever stayed in it.
func (s *viewStore) emptyBins(company string) error {
	s.mu.Lock()
	entries, err := os.ReadDir(s.folder)
	if len(s.viewsIn(folderName(company))) == 0 {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.folder, folderName(company))))
	}
	s.mu.Unlock()
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != "" {
			continue
		}
		if failure := os.RemoveAll(filepath.Join(s.folder, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
