package admin

import (
	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/identity"
)

// StopProcesses stops a company's CodeGraph processes, and counts them. The next call starts one again.
func (s *Service) StopProcesses(by *identity.Credential, company string) (int, error) {
	event, err := audit.NewEvent(company, "codegraph.stopped", map[string]string{"by": by.Author()})
	if err == nil {
		err = s.Log.Commit(event, nil)
	}
	if err != nil {
		return 0, err
	}
	return s.CodeGraph.StopProcesses(company), nil
}
