package codegraph

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// A sync parses on one thread, so past this share of the files a whole index is sooner.
const mostDiffering = 0.25

// CodeGraph learns a project's modules, aliases and frameworks from these, and a sync does not learn them again.
var projectFile = regexp.MustCompile(`(^|/)(go\.mod|(oh-)?package\.json5?|[jt]sconfig[^/]*\.json|` +
	`(composer|compile_commands)\.json|(Cargo|pyproject)\.toml|requirements[^/]*\.txt|setup\.py|Pipfile|Gemfile|` +
	`artisan|pom\.xml|pnpm-workspace\.yaml|application\.conf|[^/]*\.(csproj|gradle|gradle\.kts|sbt))$`)

var errUnfit = errors.New("the other view has a hidden file, or differs too much")

// seed starts a view's index from that of another view of its checkout, or of a worktree's main checkout, and syncs
// the difference. It reports whether any would do. The view's copy must be whole.
func (s *Service) seed(ctx context.Context, v *view, b *build) bool {
	others := s.views.acquireOthers(v.company, v.site.Folder, v.site.Main)
	for _, other := range others {
		defer s.views.leave(other)
	}
	slices.SortFunc(others, func(a, b *view) int { return cmp.Compare(b.indexBytes(), a.indexBytes()) })
	for _, other := range others {
		err := s.copyIndex(ctx, other, v)
		if errors.Is(err, errUnfit) {
			continue
		}
		if err == nil {
			b.progress.Store(&Progress{Phase: "syncing"})
			err = s.processes.Use(ctx, s.job(v), func(*process) error { return nil }) // it syncs as it starts
		}
		s.logger.Info().Err(err).Str("companyId", v.company).Msg("an index starts from another view's")
		return err == nil
	}
	return false
}

func (s *Service) copyIndex(ctx context.Context, from, to *view) error {
	if err := from.turns.Acquire(ctx, 1); err != nil { // so that its files stay as they are
		return err
	}
	defer from.turns.Release(1)
	if !from.isReady() {
		return errUnfit
	}
	if err := align(from, to); err != nil {
		return err
	}
	// Only a running process is sure to have its index level with its files.
	return s.processes.Use(ctx, s.job(from), func(p *process) error {
		snapshot := filepath.Join(from.scratchFolder(), "snapshot.db")
		defer os.Remove(snapshot)
		if err := p.Worker.order(ctx, map[string]any{"snapshot": snapshot}); err != nil {
			return err
		}
		index := filepath.Join(to.indexFolder(), "codegraph.db")
		return errors.Join(os.MkdirAll(to.indexFolder(), 0o700), os.Rename(snapshot, index))
	})
}

// align checks that one view's index will do for another. CodeGraph tells a changed file by its time, so each file that
// is the same in both gets the time that the index has, and any other an earlier one.
func align(from, to *view) error {
	theirs, theirsErr := filesIn(from)
	ours, oursErr := filesIn(to)
	if err := cmp.Or(theirsErr, oursErr); err != nil {
		return err
	}
	var differing []string
	for name := range theirs {
		if to.mirror.Rules.Hides(name) != nil {
			return errUnfit
		}
		if _, isKept := ours[name]; !isKept {
			differing = append(differing, name)
		}
	}
	for name := range ours {
		saved, isKnown := theirs[name]
		if !isKnown {
			differing = append(differing, name)
			continue
		}
		if !isSameIn(from, to, name) {
			differing, saved = append(differing, name), saved.Add(-time.Second)
		}
		if err := os.Chtimes(filepath.Join(to.filesFolder(), name), saved, saved); err != nil {
			return err
		}
	}
	if float64(len(differing)) > mostDiffering*float64(len(ours)) ||
		slices.ContainsFunc(differing, projectFile.MatchString) {
		return errUnfit
	}
	return nil
}

// filesIn lists a view's copy, with the time at which each file was saved.
func filesIn(v *view) (map[string]time.Time, error) {
	files := map[string]time.Time{}
	return files, fs.WalkDir(os.DirFS(v.filesFolder()), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == filepath.Base(v.indexFolder()) {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[name] = info.ModTime()
		}
		return err
	})
}

func isSameIn(a, b *view, name string) bool {
	one, oneErr := os.ReadFile(filepath.Join(a.filesFolder(), name))
	other, otherErr := os.ReadFile(filepath.Join(b.filesFolder(), name))
	return oneErr == nil && otherErr == nil && bytes.Equal(one, other)
}
