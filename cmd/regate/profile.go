package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/strict"
)

func (a *app) profile() *cobra.Command {
	show := a.inCompany("list", "List the profiles, and what each is bound to",
		"regate profile list --company acme", listProfiles)
	bind := func(verb, short string) *cobra.Command {
		example := "regate profile " + verb + " --company acme reads agent ada\n" +
			"regate profile " + verb + " reads company"
		return a.inCompany(verb+" PROFILE TYPE [ID]", short, example,
			allProfiles.onOne(func(ctx context.Context, s session, p company.Profile, args []string) error {
				route := s.path("/tools/profiles/%s/"+verb, p.ID)
				binding := company.ProfileBinding{TargetType: args[0], TargetID: optional(args, 1)}
				return act(ctx, s, http.MethodPost, route, binding, s.profilePrinter(ctx))
			}))
	}
	remove := a.inCompany("remove PROFILE", "Delete a profile that is bound to nothing",
		"regate profile remove --company acme reads",
		allProfiles.onOne(func(ctx context.Context, s session, p company.Profile, _ []string) error {
			deleted := func(company.Profile) { say("Deleted %s.", p.ProfileKey) }
			return act(ctx, s, http.MethodDelete, client.Path("/api/tool-profiles/%s", p.ID), nil, deleted)
		}))
	var actor identity.Actor
	effective := a.inCompany("effective AGENT", "List the other servers' tools that an agent can see",
		"regate profile effective --company acme ada --project web",
		func(ctx context.Context, s session, args []string) error {
			route := client.Query(s.path("/tools/profiles/effective/agents/%s", args[0]),
				"projectId", actor.ProjectID, "routineId", actor.RoutineID, "issueId", actor.IssueID)
			return get(ctx, s, route, printEffective)
		})
	return group("profile", "Choose which tools agents can see", a.setProfile(), show,
		bind("bind", "Put a profile on the company, or on a project, group, agent, routine or issue"),
		bind("unbind", "Take a profile off a target"),
		settingFlags(effective, &actor), a.suggestProfile(), remove)
}

func (a *app) setProfile() *cobra.Command {
	var includes, excludes []string
	var everything, onlyNarrows bool
	store := func(ctx context.Context, s session, args []string) error {
		included, err := s.entries(ctx, "include", includes)
		if err != nil {
			return err
		}
		excluded, err := s.entries(ctx, "exclude", excludes)
		if err != nil {
			return err
		}
		known, err := allProfiles.list(ctx, s)
		if err != nil {
			return err
		}
		method, route := http.MethodPost, s.path("/tools/profiles")
		if at := slices.IndexFunc(known, func(p company.Profile) bool { return p.ProfileKey == args[0] }); at >= 0 {
			method, route = http.MethodPatch, client.Path("/api/tool-profiles/%s", known[at].ID)
		}
		body := map[string]any{
			"profileKey":    args[0],
			"entries":       append(included, excluded...),
			"defaultAction": "deny",
		}
		if everything {
			body["defaultAction"] = "allow"
		}
		if onlyNarrows { // without the flag it stays as it is, so that new entries never turn a limit into a grant
			body["onlyNarrows"] = true
		}
		return act(ctx, s, method, route, body, s.profilePrinter(ctx))
	}
	const short = "Create a profile, or replace its entries. " +
		"A selector is tool_name=, risk_level=, connection=, application= or catalog_entry=. " +
		"Add ,risk_level= to narrow it, or ,keeps_approval to let its writes still wait for a person"
	c := a.inCompany("set PROFILE", short,
		"regate profile set --company acme reads --include risk_level=read --exclude 'tool_name=export_*'\n"+
			"regate profile set crm-reads --include connection=crm,risk_level=read", store)
	c.Flags().StringArrayVar(&includes, "include", nil, "include the tools that this `selector` picks")
	c.Flags().StringArrayVar(&excludes, "exclude", nil, "exclude the tools that this `selector` picks")
	c.Flags().BoolVar(&everything, "include-all", false, "include every tool that is not excluded")
	c.Flags().BoolVar(&onlyNarrows, "only-narrows", false, "give nothing, and take away what it does not include")
	return c
}

// What may follow a selector.
const riskSuffix, keepsApprovalSuffix = ",risk_level=", ",keeps_approval"

func (s session) entries(ctx context.Context, effect string, selectors []string) ([]company.ProfileEntry, error) {
	var entries []company.ProfileEntry
	for _, selector := range selectors {
		entry, err := parseSelector(selector)
		if err != nil {
			return nil, fmt.Errorf("--%s is %s; %w", effect, strict.Quote(selector), err)
		}
		if entry.SelectorValue, err = s.idOf(ctx, entry.SelectorType, entry.SelectorValue); err != nil {
			return nil, err
		}
		entry.Effect = effect
		entries = append(entries, entry)
	}
	return entries, nil
}

// parseSelector takes the parts in any order. Another comma belongs to a name.
func parseSelector(text string) (entry company.ProfileEntry, err error) {
	var rest []string
	for part := range strings.SplitSeq(text, ",") {
		risk, isRisk := strings.CutPrefix(part, "risk_level=")
		kind, _, _ := strings.Cut(part, "=")
		switch {
		case isRisk && (risk == "" || entry.RiskLevel != ""):
			return entry, errors.New("name one risk, as in connection=crm,risk_level=read")
		case isRisk:
			entry.RiskLevel = risk
		case part == "keeps_approval":
			entry.KeepsApproval = true
		case rest != nil && slices.Contains([]string{"tool_name", "connection", "application", "catalog_entry"}, kind):
			return entry, errors.New("an entry has one selector, and perhaps a risk_level; repeat the flag for another")
		default:
			rest = append(rest, part)
		}
	}
	if rest == nil && entry.RiskLevel != "" {
		entry.SelectorType, entry.SelectorValue, entry.RiskLevel = "risk_level", entry.RiskLevel, ""
		return entry, nil
	}
	var ok bool
	if entry.SelectorType, entry.SelectorValue, ok = strings.Cut(strings.Join(rest, ","), "="); !ok {
		return entry, errors.New("use a selector such as tool_name=list_* or risk_level=read")
	}
	return entry, nil
}

// idOf lets people name a connection, an application or a catalog entry, where the API takes its id.
func (s session) idOf(ctx context.Context, kind, name string) (string, error) {
	switch {
	case name == company.CodeGraph:
	case kind == "connection":
		c, err := allConnections.find(ctx, s, name)
		if err != nil && name == company.Agent { // a server's connection may have that key too
			return name, nil
		}
		return c.ID, err
	case kind == "application":
		found, err := allApplications.find(ctx, s, name)
		return found.ID, err
	case kind == "catalog_entry":
		for id, known := range s.entryNames(ctx) {
			if known == name {
				return id, nil
			}
		}
	}
	return name, nil
}

func (s session) profilePrinter(ctx context.Context) func(admin.WarnedProfile) {
	return func(p admin.WarnedProfile) {
		printProfiles(s.names(ctx, p), p.Profile)
		s.printWarnings(ctx, p.ID)
	}
}

func printProfiles(keys *strings.Replacer, all ...company.Profile) {
	row := func(p company.Profile) []any {
		selectors, targets := map[string][]string{}, []string{}
		if p.DefaultAction == "allow" {
			selectors["include"] = []string{"everything"}
		}
		for _, entry := range p.Entries {
			selector := entry.SelectorType + "=" + keys.Replace(entry.SelectorValue)
			if entry.RiskLevel != "" {
				selector += riskSuffix + entry.RiskLevel
			}
			if entry.KeepsApproval {
				selector += keepsApprovalSuffix
			}
			selectors[entry.Effect] = append(selectors[entry.Effect], selector)
		}
		if p.OnlyNarrows {
			p.ProfileKey += " (only narrows)"
		}
		for _, binding := range p.Bindings {
			targets = append(targets, strings.TrimSpace(binding.TargetType+" "+binding.TargetID))
		}
		return []any{p.ProfileKey, selectors["include"], selectors["exclude"], targets}
	}
	table(all, "No profile yet. Make one with `regate profile set`.", "PROFILE\tINCLUDES\tEXCLUDES\tBOUND TO", row)
}

func listProfiles(ctx context.Context, s session, _ []string) error {
	return get(ctx, s, s.path("/tools/profiles"), func(found map[string][]company.Profile) {
		printProfiles(s.names(ctx, found), found["profiles"]...)
	})
}

func printEffective(e admin.Effective) {
	row := func(name string) []any {
		if _, unattended := slices.BinarySearch(e.WithoutApproval, name); unattended {
			return []any{name, "runs"}
		}
		return []any{name, "needs approval"}
	}
	const none = "This agent sees no other server's tool. `regate explain` says why of each."
	table(e.ListedToolNames, none, "TOOL\tBY DEFAULT", row)
}
