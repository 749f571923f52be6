package company

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// KindPrefix starts the kind of each stored object: tools/COLLECTION/ID.
const KindPrefix = "tools/"

// Collection is one sort of object.
type Collection string

// The collections. A Tools holds the first five.
const (
	Applications Collection = "application"
	Connections  Collection = "connection"
	Profiles     Collection = "profile"
	Policies     Collection = "policy"
	Templates    Collection = "template"
	TrustRules   Collection = "trust"
	Catalogs     Collection = "catalog"
	Entries      Collection = "entry"
	Secrets      Collection = "secret"
	Webhooks     Collection = "webhook"
	Adoptions    Collection = "adoption"
	Suspensions  Collection = "suspension"
	CatalogPins  Collection = "pinned"
)

// Declared lists the collections that a Tools, and so a bundle, replaces.
var Declared = []Collection{Applications, Connections, Profiles, Policies}

// Kind is what one object is stored as.
func (c Collection) Kind(id string) string { return KindPrefix + string(c) + "/" + id }

// Toolset is a company's objects, by id. It is shared, so nobody may change it or them.
type Toolset struct {
	Applications map[string]*Application
	Connections  map[string]*Connection
	Profiles     map[string]*Profile
	Policies     map[string]*Policy
	Templates    map[string]*StdioTemplate
	TrustRules   map[string]*Policy
	Catalogs     map[string]*Catalog // by connection
	Entries      map[string]*Entry
	Secrets      map[string]*Secret
	Webhooks     map[string]*Webhook       // one at most, under ""
	Adoptions    map[string]*Adoption      // by the id that the bundle's object would otherwise have
	Suspensions  map[string]*Suspension    // by connection
	Pinned       map[string]*PinnedCatalog // by connection
}

// Builder makes the next version of a set. It copies each collection once, when it first changes it.
type Builder struct {
	Set    Toolset
	copied map[Collection]bool
}

// Apply stores or, with an empty body, removes one object.
func (b *Builder) Apply(kind, body string) error {
	name, id, _ := strings.Cut(strings.TrimPrefix(kind, KindPrefix), "/")
	collection, s := Collection(name), &b.Set
	first := !b.copied[collection]
	if b.copied == nil {
		b.copied = map[Collection]bool{}
	}
	b.copied[collection] = true
	switch collection {
	case Applications:
		return put(&s.Applications, first, id, body)
	case Connections:
		return put(&s.Connections, first, id, body)
	case Profiles:
		return put(&s.Profiles, first, id, body)
	case Policies:
		return put(&s.Policies, first, id, body)
	case Templates:
		return put(&s.Templates, first, id, body)
	case TrustRules:
		return put(&s.TrustRules, first, id, body)
	case Catalogs:
		return put(&s.Catalogs, first, id, body)
	case Entries:
		return put(&s.Entries, first, id, body)
	case Secrets:
		return put(&s.Secrets, first, id, body)
	case Webhooks:
		return put(&s.Webhooks, first, id, body)
	case Adoptions:
		return put(&s.Adoptions, first, id, body)
	case CatalogPins:
		return put(&s.Pinned, first, id, body)
	case Suspensions:
		return put(&s.Suspensions, first, id, body)
	}
	return fmt.Errorf("this regate does not know the kind %q; run a newer one", kind)
}

func put[T any](objects *map[string]*T, shared bool, id, body string) error {
	if shared {
		*objects = maps.Collect(maps.All(*objects))
	}
	if body == "" {
		delete(*objects, id)
		return nil
	}
	(*objects)[id] = new(T)
	return json.Unmarshal([]byte(body), (*objects)[id])
}

// IsEmpty reports whether nothing here could bear on a call.
func (s *Toolset) IsEmpty() bool {
	return len(s.Connections)+len(s.Profiles)+len(s.Policies)+len(s.TrustRules)+len(s.Templates) == 0
}

// HasWebhook reports whether the company wants announcements.
func (s *Toolset) HasWebhook() bool { return s.Webhooks[""] != nil }

// Oldest lists objects in the order in which they were made.
func Oldest[T interface{ meta() Meta }](objects map[string]T) []T {
	return slices.SortedFunc(maps.Values(objects), func(a, b T) int {
		return cmp.Or(a.meta().CreatedAt.Compare(b.meta().CreatedAt), cmp.Compare(a.meta().ID, b.meta().ID))
	})
}

func (m Meta) meta() Meta { return m }

// Find returns one object that matches, or nil.
func Find[T any](objects map[string]*T, matches func(*T) bool) *T {
	for _, object := range objects {
		if matches(object) {
			return object
		}
	}
	return nil
}

// ConnectionByKey passes over archived connections, whose keys are free again.
func (s *Toolset) ConnectionByKey(key string) *Connection {
	return Find(s.Connections, func(c *Connection) bool { return c.Key == key && c.Status != Archived })
}

// Secret returns the one that a reference names, or nil.
func (s *Toolset) Secret(ref SecretRef) *Secret {
	return Find(s.Secrets, func(secret *Secret) bool {
		isNamed := secret.ID == ref.SecretID || ref.SecretID == "" && secret.Name == ref.SecretName
		return secret.LoginOf == "" && isNamed
	})
}

// AllPolicies lists the policies and the trust rules in the order in which they are reported.
func (s *Toolset) AllPolicies() []*Policy {
	all := append(Oldest(s.Policies), Oldest(s.TrustRules)...)
	slices.SortStableFunc(all, func(a, b *Policy) int { return cmp.Compare(*a.Priority, *b.Priority) })
	return all
}

// PoliciesOf returns the policies or trust rules that have some ids.
func (s *Toolset) PoliciesOf(ids []string) []*Policy {
	policies := make([]*Policy, len(ids))
	for i, id := range ids {
		policies[i] = cmp.Or(s.Policies[id], s.TrustRules[id])
	}
	return policies
}

// CredentialsOf returns the references that an agent's calls use, and a key that it has none for.
func (c *Connection) CredentialsOf(agentID string) (refs []CredentialRef, lacking string) {
	chosen := map[string]CredentialRef{}
	for _, ref := range c.CredentialRefs {
		isOwn := agentID != "" && ref.AgentID == agentID
		isFallback := ref.AgentID == "" && chosen[ref.place()].AgentID == ""
		if isOwn || isFallback {
			chosen[ref.place()] = ref
		}
	}
	for _, ref := range c.CredentialRefs {
		if used, ok := chosen[ref.place()]; !ok {
			lacking = ref.Key
		} else if used == ref {
			refs = append(refs, ref)
		}
	}
	return refs, lacking
}

// Uses reports whether a connection refers to a secret.
func (c *Connection) Uses(secret *Secret) bool {
	names := func(ref SecretRef) bool { return ref.SecretID == secret.ID || ref.SecretName == secret.Name }
	return secret.LoginOf == c.ID ||
		c.OAuth != nil && names(c.OAuth.SecretRef) ||
		slices.ContainsFunc(c.CredentialRefs, func(ref CredentialRef) bool { return names(ref.SecretRef) })
}
