package codegraph

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/pathrules"
)

// Target is one checkout, as one set of file rules shows it.
type Target struct {
	company, id string
	site        checkout.Site
	// workspace, if set, is a copy of the checkout that is read in its place. Its path is from the data folder.
	workspace string
	matcher   func() *pathrules.Matcher
	isDenied  func() bool
}

// NewTarget names a view.
func NewTarget(company string, site checkout.Site, rules pathrules.Rules) *Target {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s %s", company, site.Key(), rules.Key()))
	t := &Target{company: company, site: site, id: hex.EncodeToString(sum[:12])}
	t.matcher = sync.OnceValue(func() *pathrules.Matcher { return pathrules.Compile(rules, &site.Place) })
	t.isDenied = sync.OnceValue(func() bool { return t.Matcher().HidesCheckout() })
	return t
}

// InWorkspace is the same checkout under the same rules, as a run has it.
func (t *Target) InWorkspace(workspace string) *Target {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", t.id, workspace))
	copied := *t
	copied.id, copied.workspace = hex.EncodeToString(sum[:12]), workspace
	return &copied
}

// ID is equal for targets that share a view.
func (t *Target) ID() string { return t.id }

// IsDenied reports whether the file rules hide the whole checkout.
func (t *Target) IsDenied() bool { return t.isDenied() }

// Checkout is the folder on the host.
func (t *Target) Checkout() string { return t.site.Folder }

// Site is where the checkout lies.
func (t *Target) Site() checkout.Site { return t.site }

// Matcher judges the checkout's files.
func (t *Target) Matcher() *pathrules.Matcher { return t.matcher() }
