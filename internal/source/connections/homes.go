package connections

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/storage/durable"
)

// A connection has one folder under homes, COMPANY_ID, for as long as it runs the same template:
//
//	company, agent_AGENT, run_AGENT_ID    the homes of its processes
//	agent_AGENT.seen, run_AGENT_ID.seen   who has had a session
//	run_AGENT_ID.unused                   since when a run has had no session
//
// Each part is a hash, so no name can lead elsewhere, or meet another on a file system that ignores case.
const (
	homesFolder  = "homes"
	runPrefix    = "run_"
	seenSuffix   = ".seen"
	unusedSuffix = ".unused"
)

func (s *Service) homesRoot() string { return filepath.Join(s.dataDir, homesFolder) }

// homesOf depends on the template, so that one program never finds what another has stored.
func (s *Service) homesOf(companyID string, c *company.Connection) string {
	name := companyPrefix(companyID) + company.DerivedID(companyID, c.ID, c.TransportConfig.TemplateID)
	return filepath.Join(s.homesRoot(), name)
}

func companyPrefix(companyID string) string {
	return fmt.Sprintf("%.8x_", sha256.Sum256([]byte(companyID)))
}

// holderID stands for one agent, and not for the next with its name.
func holderID(agentID string, generation int) string {
	return company.DerivedID("agent", agentID, strconv.Itoa(generation))
}

// holderOf returns the holderID in the name of a home or a note, or "".
func holderOf(name string) string {
	name, _, _ = strings.Cut(name, ".")
	_, name, _ = strings.Cut(name, "_")
	holder, _, _ := strings.Cut(name, "_")
	return holder
}

func (s *Service) home(route *Route) string {
	return filepath.Join(s.homesOf(route.Company, route.connection), homeName(route.Key))
}

func homeName(key upstream.Key) string {
	switch {
	case key.RunID != "":
		return runPrefix + holderID(key.AgentID, key.Generation) + "_" + SlotID(key)
	case key.AgentID != "":
		return "agent_" + holderID(key.AgentID, key.Generation)
	}
	return "company"
}

func (s *Service) scratchRoot() string { return filepath.Join(s.dataDir, "slots") }

// A program puts sockets in TMPDIR, whose paths may have about 100 bytes. Chromium adds 55 of its own.
const longestTemporaryPath = 48

// scratch is a process's folder for temporary files.
type scratch struct {
	folder string
	// shortPath is a link to the folder, if the data folder's path is too long.
	shortPath string
}

func (s *Service) newScratch() (scratch, error) {
	if err := os.MkdirAll(s.scratchRoot(), 0o700); err != nil {
		return scratch{}, err
	}
	folder, err := os.MkdirTemp(s.scratchRoot(), "")
	if err != nil {
		return scratch{}, err
	}
	link := "/tmp/regate-" + rand.Text()
	if len(folder) > longestTemporaryPath && os.Symlink(folder, link) == nil {
		return scratch{folder, link}, nil
	}
	return scratch{folder, folder}, nil
}

// remove leaves what it cannot remove to the next start of the service.
func (s scratch) remove() {
	_ = durable.RemoveAll(s.folder)
	_ = os.Remove(s.shortPath)
}

// sweepHomes removes, once limits.homeRetentionMs has passed, the homes of runs that have stopped calling and of
// connections that were archived or run another template. Until then, undoing a mistake brings them back.
func (s *Service) sweepHomes() error {
	folders, err := os.ReadDir(s.homesRoot())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	inUse, err := s.homesInUse()
	if err != nil {
		return err
	}
	for _, folder := range folders {
		if path := filepath.Join(s.homesRoot(), folder.Name()); folder.IsDir() {
			err = errors.Join(err, s.sweepRuns(path, inUse), s.sweep(path, inUse[path]))
		}
	}
	return err
}

// homesInUse has the folder of each connection that is not archived, and the home of each slot.
func (s *Service) homesInUse() (map[string]bool, error) {
	companies, err := s.tenants.Holders(s.life, company.Connections.Kind(""))
	if err != nil {
		return nil, err
	}
	inUse := map[string]bool{}
	for _, companyID := range companies {
		t, err := s.tenants.Current(s.life, companyID)
		if err != nil {
			return nil, err
		}
		for _, c := range t.Tools().Connections {
			inUse[s.homesOf(companyID, c)] = c.Status != company.Archived
		}
		for key := range s.pool.States(companyID) {
			if c := t.Tools().Connections[key.ConnectionID]; c != nil {
				inUse[filepath.Join(s.homesOf(companyID, c), homeName(key))] = true
			}
		}
	}
	return inUse, nil
}

func (s *Service) sweepRuns(folder string, inUse map[string]bool) error {
	entries, err := os.ReadDir(folder)
	homes := map[string]bool{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), runPrefix) { // a run on HTTP has no home, but it has been seen
			name, _, _ := strings.Cut(entry.Name(), ".")
			homes[filepath.Join(folder, name)] = true
		}
	}
	for home := range homes {
		err = errors.Join(err, s.sweep(home, inUse[home]))
	}
	return err
}

// sweep notes in a file beside a folder since when it has been unused, and removes it once that is long enough.
func (s *Service) sweep(folder string, isUsed bool) error {
	note := folder + unusedSuffix
	if isUsed {
		return os.RemoveAll(note)
	}
	since, err := os.Stat(note)
	if err != nil {
		return os.WriteFile(note, nil, 0o600)
	}
	if time.Since(since.ModTime()) < s.settings.Limits.HomeRetention.Duration() {
		return nil
	}
	if err := durable.RemoveAll(folder); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(folder+seenSuffix), os.Remove(note))
}
