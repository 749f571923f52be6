package console

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/connections"
)

func (c *Console) catalogActions() actions {
	return actions{
		"save":         change(administer, saveConnection, "The connection is saved."),
		"enable":       change(administer, switching(true), ""),
		"disable":      change(administer, switching(false), "The connection is disabled."),
		"archive":      change(administer, onObject(c.Connections.Archive), "The connection is archived."),
		"check":        change(administer, checkHealth, ""),
		"refresh":      change(administer, onObject(c.Connections.RefreshCatalog), "The catalog is up to date."),
		"accept":       change(administer, reviewing(company.Active), "The selected entries are active."),
		"withhold":     change(administer, reviewing(company.Disabled), "The selected entries are disabled."),
		"instructions": change(administer, acceptInstructions, "Agents now get these instructions."),
	}
}

func checkHealth(v *visit) error { return v.sayHealth("The connection was checked", v.Get("id")) }

// sayHealth asks a connection's server, and words the outcome by its answer.
func (v *visit) sayHealth(happened, id string) error {
	if err := v.openCompany(); err != nil {
		return err
	}
	checked, err := v.Connections.CheckHealth(v.ctx, v.in, id)
	if err != nil {
		return err
	}
	if health := checked.Health; health.Status == connections.Healthy {
		v.say(good, "%s, and its server answers.", happened)
	} else {
		v.say(bad, "%s, but it does not work: %s", happened, cmp.Or(health.Message, words(health.Status)))
	}
	return nil
}

// onObject applies an operation to the object whose id the form has.
func onObject[Answer any](do func(context.Context, admin.Request, string) (Answer, error)) func(*visit) error {
	return func(v *visit) error { return discard(do(v.ctx, v.in, v.Get("id"))) }
}

func acceptInstructions(v *visit) error {
	read, _ := hex.DecodeString(v.Get("instructions")) // anything but the pending text is refused
	return discard(v.Connections.ReviewCatalog(v.ctx, v.in, v.Get("id"), admin.Review{Instructions: string(read)}))
}

func switching(enabled bool) func(*visit) error {
	return func(v *visit) error {
		if v.Get("id") == "" {
			return invalid("name the connection")
		}
		patch := admin.PatchOf(map[string]bool{"enabled": enabled})
		if _, err := v.Connections.Save(v.ctx, v.in, v.Get("id"), patch); err != nil || !enabled {
			return err
		}
		return v.sayHealth("The connection is enabled", v.Get("id"))
	}
}

// reviewing passes on the hash of each definition that was on the page, so that none is accepted unread.
func reviewing(status string) func(*visit) error {
	return func(v *visit) error {
		v.Versions = versions{} // if the form comes back, it shows the entries as they are then
		review := admin.Review{Status: status, Seen: map[string]string{}}
		for _, ticked := range v.r.PostForm["entry"] {
			id, hash, _ := strings.Cut(ticked, " ")
			review.Tools, review.Seen[id] = append(review.Tools, id), hash
		}
		if review.Tools == nil {
			return invalid("no tool is selected; tick at least one")
		}
		return discard(v.Connections.ReviewCatalog(v.ctx, v.in, v.Get("id"), review))
	}
}

type tool struct{ admin.Entry }

// Description is the server's own.
func (t tool) Description() string {
	var definition struct {
		Description string `json:"description"`
	}
	_ = json.Unmarshal(t.Definition, &definition) // the whole definition is shown too
	return definition.Description
}

// shelf is the tab that an entry is under. Templates and links are resources too.
func (t tool) shelf() string {
	switch {
	case t.IsTool():
		return "tools"
	case t.Kind == company.Prompt:
		return "prompts"
	}
	return "resources"
}

// kindsOf has a tab for each kind of entry, unless there are only tools.
func kindsOf(tools []tool) []option {
	counts := map[string]int{}
	for _, t := range tools {
		counts[t.shelf()]++
	}
	if counts["tools"] == len(tools) {
		return nil
	}
	tabs := []option{{"", "All"}}
	for _, shelf := range []string{"tools", "resources", "prompts"} {
		tabs = append(tabs, option{shelf, sentence(shelf) + " (" + count(counts[shelf]) + ")"})
	}
	return tabs
}

func showCatalog(v *visit) (any, error) {
	catalog, err := v.Connections.Catalog(v.ctx, v.in, v.Get("id"))
	form, formErr := v.connectionForm(catalog.Connection.ConnectionSpec)
	var tools []tool
	for _, entry := range catalog.Entries {
		tools = append(tools, tool{entry})
	}
	waitsFirst := map[string]int{company.Quarantined: -1}
	slices.SortStableFunc(tools, func(a, b tool) int { return cmp.Compare(waitsFirst[a.Status], waitsFirst[b.Status]) })
	kinds := kindsOf(tools)
	tools = slices.DeleteFunc(tools, func(t tool) bool { return v.Get("kind") != "" && t.shelf() != v.Get("kind") })
	tools = matching(tools, v.Get("tools"), func(t tool) string { return t.ToolName })
	return struct {
		admin.Catalog
		Tools paged[tool]
		Kinds []option
		Form  connectionForm
	}{catalog, pageOf(v, "page", tools, 50), kinds, form}, cmp.Or(err, formErr)
}
