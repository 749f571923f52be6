package console

import (
	"cmp"
	"strings"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

var newProfileActions = actions{"save": change(administer, saveProfile, "The profile is saved.")}

var profileActions = actions{
	"save": newProfileActions["save"].askingIf(anyoneGains),
	"delete": change(administer, func(v *visit) error {
		v.goTo("profiles")
		return discard(v.Rules.DeleteProfile(v.ctx, v.in, v.Get("id")))
	}, "The profile is deleted."),
	"add": change(administer, addEntry, "The entry is added.").linted(),
	"remove": change(administer, func(v *visit) error {
		return discard(v.Rules.DeleteEntry(v.ctx, v.in, v.Get("entry")))
	}, "The entry is removed.").askingIf(anyoneGains),
	"bind":   change(administer, binding("target", true), "The profile is bound.").askingIf(anyoneLoses),
	"unbind": change(administer, binding("bound", false), "The profile is unbound.").askingIf(anyoneGainsOrLoses),
}

func saveProfile(v *visit) error {
	patch := admin.PatchOf(map[string]string{
		"name": v.Get("name"), "description": v.Get("description"), "defaultAction": v.Get("defaultAction"),
	})
	saved, err := v.Rules.SaveProfile(v.ctx, v.in, v.Get("id"), patch)
	if err != nil {
		return err
	}
	v.goTo("profile", "id", saved.ID)
	return nil
}

func addEntry(v *visit) error {
	kind, value, _ := strings.Cut(v.Get("selector"), " ")
	if value != "" && v.Get("toolName") != "" {
		const message = "a tool name is given, but the entry selects by %s; clear the name, or select by name"
		return invalid(message, words(kind))
	}
	entry := company.ProfileEntry{
		SelectorType: kind, SelectorValue: cmp.Or(value, v.Get("toolName")), Effect: v.Get("effect"),
	}
	return discard(v.Rules.AddEntry(v.ctx, v.in, v.Get("id"), entry))
}

func binding(fields string, bound bool) func(*visit) error {
	return func(v *visit) error {
		target := company.ProfileBinding{TargetType: v.Get(fields + "Type"), TargetID: v.Get(fields + "Id")}
		return discard(v.Rules.Bind(v.ctx, v.in, v.Get("id"), target, bound))
	}
}

func showProfiles(v *visit) (any, error) {
	set := v.in.Company.Tools()
	return pageOf(v, "page", company.Oldest(set.Profiles), 50), nil
}

type profile struct {
	*company.Profile
	names
	Warnings    []string
	Selectors   []option
	PageEntries paged[company.ProfileEntry]
	PageTargets paged[company.ProfileBinding]
}

func showProfile(v *visit) (any, error) {
	set := v.in.Company.Tools()
	data := profile{
		Profile: set.Profiles[v.Get("id")], names: names{set}, Selectors: []option{{"tool_name", "Tools by name"}},
	}
	if data.Profile == nil {
		return nil, refusal.New(refusal.NotFound, "there is no profile %s", strict.Quote(v.Get("id")))
	}
	for _, risk := range company.Risks {
		data.Selectors = append(data.Selectors, option{"risk_level " + risk, "Every " + risk + " tool"})
	}
	for _, c := range data.ConnectionOptions() {
		data.Selectors = append(data.Selectors, option{"connection " + c.Value, "The connection " + c.Label})
	}
	for _, a := range company.Oldest(set.Applications) {
		data.Selectors = append(data.Selectors, option{"application " + a.ID, "The application " + a.Name})
	}
	data.PageEntries = pageOf(v, "entries", data.Entries, 50)
	data.PageTargets = pageOf(v, "bindings", data.Bindings, 50)
	warnings, err := v.warnings()
	data.Warnings = warnings[data.ID]
	return data, err
}
