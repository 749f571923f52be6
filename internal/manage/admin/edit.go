package admin

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Patch is a JSON object whose members replace an object's. A null removes one.
type Patch map[string]jsontext.Value

// PatchOf sets every member that a value has.
func PatchOf(value any) (patch Patch) {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // plain data always encodes
	_ = json.Unmarshal(encoded, &patch)
	return patch
}

func patched[Spec any](spec Spec, patch Patch) (next Spec, err error) {
	merged := PatchOf(spec)
	maps.Copy(merged, patch)
	encoded, err := json.Marshal(merged)
	if err != nil {
		return next, err
	}
	if err := strict.JSON(encoded, &next); err != nil {
		return next, refusal.New(refusal.InvalidRequest, "%v", err)
	}
	return next, nil
}

func noSuch(collection company.Collection, id string) error {
	names := map[company.Collection]string{company.Entries: "catalog entry", company.TrustRules: "trust rule"}
	name := cmp.Or(names[collection], string(collection))
	return refusal.New(refusal.NotFound, "there is no %s %s", name, strict.Quote(id))
}

func taken(what, name string) error {
	return refusal.New(refusal.Conflict,
		"%s %s exists already; choose another, or change that one", what, strict.Quote(name))
}

// editor is the part of a subject that changes a company.
type editor struct{ registry *tenants.Registry }

// editFunc is given the company's latest version, and says what to write. An error discards all of that.
type editFunc = func(*tenants.Tenant, *tenants.Edit) error

// change returns the company as the edit leaves it.
func (e editor) change(ctx context.Context, in Request, edit editFunc) (*tenants.Tenant, error) {
	return e.registry.Change(ctx, in.Company.ID, in.By.Author(), func(t *tenants.Tenant, written *tenants.Edit) error {
		if err := edit(t, written); err != nil {
			return err
		}
		if err := e.CheckUnchanged(ctx, in.at(t), written.Overwritten(t)...); err != nil || in.rehearsal == nil {
			return err
		}
		return in.rehearsal.note(t, written)
	})
}

// CheckUnchanged refuses if a document of one of these kinds was written after the request's Base.
func (e editor) CheckUnchanged(ctx context.Context, in Request, kinds ...string) error {
	if in.Base == nil {
		return nil
	}
	return e.registry.CheckUnchanged(ctx, in.Company, *in.Base, kinds...)
}

// Tags lists those of an If-Match header, bare. A proxy that compresses makes a tag weak, and a shell takes its quotes.
func Tags(ifMatch string) (tags []string) {
	for tag := range strings.SplitSeq(ifMatch, ",") {
		tags = append(tags, strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`))
	}
	return tags
}

// declare is change for what a bundle would otherwise hold.
func (e editor) declare(ctx context.Context, in Request, edit editFunc) (*tenants.Tenant, error) {
	return e.change(ctx, in, func(t *tenants.Tenant, written *tenants.Edit) error {
		if t.ToolsAreBundled() {
			return readOnly(t)
		}
		return edit(t, written)
	})
}

func readOnly(t *tenants.Tenant) error {
	return refusal.New(refusal.Conflict, "this company's connections, profiles and policies come from policy "+
		"bundle %d, and are read-only here; change them in the bundle's sources. In an emergency you can disable "+
		"a connection, or add a block, a require_approval, a rate_limit or a label", t.Release.Revision)
}

// save stores an object, and records that.
func save[T any](edit *tenants.Edit, collection company.Collection, verb, id string, object *T) {
	edit.Put(collection.Kind(id), object)
	edit.Record("tool_"+string(collection)+"."+verb, "", map[string]any{"id": id, string(collection): object})
}

// drop deletes an object, and records what it was.
func drop[T any](edit *tenants.Edit, collection company.Collection, id string, old *T) {
	edit.Delete(collection.Kind(id))
	edit.Record("tool_"+string(collection)+".deleted", "", map[string]any{"id": id, string(collection): old})
}

// checkGroups refuses a group that the governance document lacks: a rule for it would apply to nobody.
func checkGroups(found *company.Problems, t *tenants.Tenant, field string, groups ...string) {
	for _, group := range groups {
		if t.Document == nil || !hasKey(t.Document.Groups, group) {
			found.Add(field, "%s is not one of the groups in the governance document", strict.Quote(group))
		}
	}
}

func hasKey[V any](all map[string]V, key string) bool {
	_, ok := all[key]
	return ok
}
