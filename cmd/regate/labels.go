package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
)

func (a *app) agentLabels() *cobra.Command {
	return a.inCompany("labels [AGENT]", "List the labels that agents hold, and the calls that set them",
		"regate agent labels --company acme ada",
		func(ctx context.Context, s session, args []string) error {
			route := client.Query(s.path("/labels"), "agentId", optional(args, 0))
			return get(ctx, s, route, func(answer map[string]labels.Set) { printLabels(answer["labels"]) })
		})
}

func printLabels(set labels.Set) {
	table(set, "No label is held.", "AGENT\tLABEL\tONLY SESSION\tSET\tBY A CALL OF\tDECISION\tEXPIRES",
		func(held labels.Held) []any {
			return []any{
				held.AgentID, labelName(held), held.SessionID, held.SetAt, held.Tool, held.DecisionID, held.ExpiresAt,
			}
		})
}

func labelName(held labels.Held) string {
	if held.Observed {
		return held.Name + " (observed)"
	}
	return held.Name
}

func (a *app) clearAgent() *cobra.Command {
	return a.inCompany("clear AGENT [LABEL]", "Lift an agent's labels, or one of them",
		"regate agent clear --company acme ada\nregate agent clear --company acme ada customer-data",
		func(ctx context.Context, s session, args []string) error {
			request := admin.ClearRequest{Label: optional(args, 1)}
			return act(ctx, s, http.MethodPost, s.path("/agents/%s/clear", args[0]), request, printCleared)
		})
}

func printCleared(answer admin.Cleared) {
	names := func(set labels.Set) (all []string) {
		for _, held := range set {
			all = append(all, labelName(held))
		}
		return all
	}
	say("Lifted from %s: %s.", answer.AgentID, cmp.Or(cell(names(answer.Cleared)), "nothing"))
	if len(answer.Kept) > 0 {
		say("It still holds %s.", cell(names(answer.Kept)))
	}
	if answer.Warning != "" {
		say("But %s.", answer.Warning)
	}
}

// restrictionFlags are those of `rule add` that a trust rule has no use for.
type restrictionFlags struct {
	conditions company.Conditions
	unless     []string
	label      string
	expires    age
	observe    bool
}

func (f *restrictionFlags) addTo(c *cobra.Command) {
	flags, on := c.Flags(), &f.conditions
	flags.StringSliceVar(&on.Labels, "holds", nil,
		"only calls of an agent that holds this `label`; repeat it for all of several")
	flags.StringArrayVar(&on.Paths, "path", nil, "only calls that touch a file which matches this `pattern`")
	flags.StringArrayVar(&on.Hosts, "host", nil, "only calls that reach this `host`")
	flags.StringArrayVar(&on.ExceptHosts, "except-host", nil, "not the calls that reach only such a `host`")
	flags.StringArrayVar(&f.unless, "except-matches", nil, "`FIELD=REGEXP`: not the calls whose argument matches")
	flags.StringVar(&f.label, "label", "", "for label: the `name` that a matching call gives its agent")
	flags.Var(&f.expires, "expires", "for label and require_approval: how long a label or a request lasts (2h, 7d)")
	flags.BoolVar(&f.observe, "observe", false, "decide nothing, and record what it would have done")
}

func (f *restrictionFlags) apply(spec *company.PolicySpec) error {
	f.conditions.Arguments = spec.Conditions.Arguments
	spec.Conditions, spec.Config.Label = f.conditions, f.label
	if f.expires != 0 {
		spec.Config.ExpiresInSeconds = int(time.Duration(f.expires).Seconds())
	}
	if f.observe {
		spec.Mode = company.Observe
	}
	if err := readFields(f.unless, &spec.Conditions.Arguments.FieldNotMatches); err != nil {
		return fmt.Errorf("--except-matches: %w", err)
	}
	return nil
}

// age is a flag's length of time.
type age time.Duration

func (a *age) Set(text string) error {
	length, ok := parseAge(text)
	if !ok || length < time.Second {
		return errors.New("use a time such as 90s, 2h or 7d, of at least a second")
	}
	*a = age(length)
	return nil
}

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

func (*age) Type() string { return "duration" }
