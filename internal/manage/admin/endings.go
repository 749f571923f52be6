package admin

import (
	"context"
	"fmt"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/links"
	"github.com/regate/regate/internal/manage/leftovers"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// Endings removes agents, off-boards people and purges companies. Each shows what it would end, unless it is confirmed.
type Endings struct {
	editor
	companies   *Companies
	agents      *Agents
	connections *Connections
	db          *store.DB
	requests    *approvals.Store
	links       links.Store
	graphs      *codegraph.Service
	leftovers   *leftovers.Sweeper
}

const workspacesKind = "workspaces and held-back work"

// Confirmation is what makes an ending happen.
type Confirmation struct {
	Confirm bool `json:"confirm,omitzero"`
}

// Ending is what ends, and what one might expect to end but stays.
type Ending struct {
	// Done is false where it was only shown.
	Done  bool    `json:"done"`
	Ends  []Thing `json:"ends"`
	Keeps []Thing `json:"keeps"`
}

// Thing is a line of an Ending.
type Thing struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

func (e *Ending) end(kind, name, detail string) { e.Ends = append(e.Ends, Thing{kind, name, detail}) }

func (e *Ending) keep(kind, name, detail string) {
	e.Keeps = append(e.Keeps, Thing{kind, name, detail})
}

func (e *Ending) endCount(kind, name string, count int) {
	if count > 0 {
		e.end(kind, name, fmt.Sprintf("%d on this host, and any on other replicas", count))
	}
}

func (e *Ending) endCredentials(all []*identity.Credential) {
	for _, c := range all {
		e.end(string(c.Kind), c.Name, fmt.Sprintf("%s %s, issued by %s", c.Role, c.ID, c.IssuedBy))
	}
}

// plan says what ends, and writes that to an edit.
type plan func(*tenants.Tenant, *tenants.Edit, *Ending) error

// carryOut shows a plan by throwing its edit away, so that what is shown is what would happen.
func (s *Endings) carryOut(ctx context.Context, in Request, c Confirmation, p plan) (ending Ending, err error) {
	if !c.Confirm {
		err = p(in.Company, &tenants.Edit{}, &ending)
		return ending, err
	}
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		ending = Ending{Done: true}
		return p(t, edit, &ending)
	})
	if err != nil {
		return Ending{}, err
	}
	if err := s.leftovers.Sweep(context.WithoutCancel(ctx)); err != nil {
		const message = "all access has ended, but some of the data is still on disk; " +
			"regate tries again every minute, and the operator's log has the cause"
		return ending, refusal.New(refusal.Unavailable, message).Because(err)
	}
	return ending, nil
}
