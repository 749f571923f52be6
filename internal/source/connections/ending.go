package connections

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/storage/durable"
	"github.com/regate/regate/internal/storage/store"
)

// agentKey is that of the agent which has the name now.
func agentKey(t *tenants.Tenant, c *company.Connection, agentID string) upstream.Key {
	return upstream.Key{Company: t.ID, ConnectionID: c.ID, AgentID: agentID, Generation: t.Roster[agentID].Generation}
}

// ForgetPendingLogins ends the logins that were begun for an agent and not finished.
func (s *Service) ForgetPendingLogins(tx *store.Tx, t *tenants.Tenant, agentID string) (err error) {
	for _, c := range t.Tools().Connections {
		err = errors.Join(err, s.Vault.Delete(tx, t.ID, pendingID(c, agentID)))
	}
	return err
}

// CountHomes counts, on this host, an agent's homes or, without one, all of the company's.
func (s *Service) CountHomes(t *tenants.Tenant, agentID string) (count int, err error) {
	own := holderID(agentID, t.Roster[agentID].Generation)
	err = s.eachHome(t.ID, func(_ string, home fs.DirEntry) error {
		if home.IsDir() && (agentID == "" || holderOf(home.Name()) == own) {
			count++
		}
		return nil
	})
	return count, err
}

// ForgetAgents ends the sessions and deletes the homes of every agent that has been removed from a company.
func (s *Service) ForgetAgents(companyID string, roster company.Roster) error {
	s.endSessions(func(key upstream.Key) bool {
		return key.Company == companyID && key.Generation < roster[key.AgentID].Generation
	})
	gone := map[string]bool{}
	for agentID, entry := range roster {
		for generation := range entry.Generation {
			gone[holderID(agentID, generation)] = true
		}
	}
	return s.eachHome(companyID, func(folder string, home fs.DirEntry) error {
		if !gone[holderOf(home.Name())] {
			return nil
		}
		return durable.RemoveAll(filepath.Join(folder, home.Name()))
	})
}

// ForgetCompany ends and deletes what a purged company had on this host. It spares the connections of a company that
// has taken the id since, and the packages that anyone runs.
func (s *Service) ForgetCompany(t *tenants.Tenant, purge company.Purge) error {
	s.endSessions(func(key upstream.Key) bool {
		return key.Company == t.ID && t.Tools().Connections[key.ConnectionID] == nil
	})
	folders, err := s.homeFolders(t.ID)
	for _, c := range t.Tools().Connections {
		folders = slices.DeleteFunc(folders, func(folder string) bool { return folder == s.homesOf(t.ID, c) })
	}
	pinned, pinnedErr := s.pinnedPackages()
	if err := errors.Join(err, pinnedErr); err != nil {
		return err
	}
	for _, name := range purge.Packages {
		if folder := filepath.Join(s.Packages.Folder, name); !pinned[folder] {
			folders = append(folders, folder)
		}
	}
	for _, folder := range folders {
		err = errors.Join(err, durable.RemoveAll(folder), os.RemoveAll(folder+unusedSuffix))
	}
	return err
}

// PackagesOf names the folders of the packages that a company's templates pin.
func (s *Service) PackagesOf(t *tenants.Tenant) (names []string) {
	for _, template := range company.InOrder(t.Tools().Templates) {
		if template.Package != nil {
			names = append(names, filepath.Base(s.Packages.FolderOf(*template.Package)))
		}
	}
	return names
}

// endSessions also drops the access tokens that they used.
func (s *Service) endSessions(matches func(upstream.Key) bool) {
	s.pool.Stop(matches)
	for entry := range s.tokens.Range {
		if key, _ := entry.(upstream.Key); matches(key) {
			s.tokens.Delete(key)
		}
	}
}

func (s *Service) homeFolders(companyID string) (folders []string, err error) {
	entries, err := os.ReadDir(s.homesRoot())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), companyPrefix(companyID)) {
			folders = append(folders, filepath.Join(s.homesRoot(), entry.Name()))
		}
	}
	return folders, err
}

// eachHome visits the homes of all of a company's connections, past ones too, and the notes beside them.
func (s *Service) eachHome(companyID string, visit func(folder string, home fs.DirEntry) error) error {
	folders, err := s.homeFolders(companyID)
	for _, folder := range folders {
		homes, readErr := os.ReadDir(folder)
		err = errors.Join(err, readErr)
		for _, home := range homes {
			err = errors.Join(err, visit(folder, home))
		}
	}
	return err
}
