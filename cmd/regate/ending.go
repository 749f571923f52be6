package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
)

// endingRequest returns the route and the body that show an ending or, with a confirmation, make it happen.
type endingRequest func(s session, args []string, c admin.Confirmation) (route string, body any)

// ending is a command that first shows what it will end.
func (a *app) ending(use, short, example string, request endingRequest) *cobra.Command {
	var yes, dryRun bool
	c := a.inCompany(use, short, example, func(ctx context.Context, s session, args []string) error {
		var ending admin.Ending
		send := func(confirmed bool) error {
			route, body := request(s, args, admin.Confirmation{Confirm: confirmed})
			return s.Post(ctx, route, body, &ending)
		}
		if err := send(false); err != nil {
			return err
		}
		if dryRun {
			return s.show(ending, func() { printEnding(ending) })
		}
		if !s.json {
			printEnding(ending)
		}
		if !yes && (s.json || !isTerminal(os.Stdin) || !confirm("End all of this? It cannot be undone.")) {
			return errors.Join(s.show(ending, func() {}), errors.New("nothing was changed; --yes goes ahead"))
		}
		if err := send(true); err != nil {
			return err
		}
		return s.show(ending, func() { say("\nDone.") })
	})
	c.Flags().BoolVarP(&yes, "yes", "y", false, "go ahead without asking")
	c.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would end")
	c.MarkFlagsMutuallyExclusive("yes", "dry-run")
	return c
}

func printEnding(ending admin.Ending) {
	row := func(thing admin.Thing) []any { return []any{thing.Kind, thing.Name, thing.Detail} }
	table(ending.Ends, "Nothing ends.", "ENDS\tNAME\tDETAIL", row)
	if len(ending.Keeps) > 0 {
		fmt.Println()
		table(ending.Keeps, "", "STAYS\tNAME\tDETAIL", row)
	}
}

func (a *app) removeAgent() *cobra.Command {
	return a.ending("remove AGENT", "End an agent's tokens, sessions, logins, homes and grants",
		"regate agent remove --company acme ada",
		func(s session, args []string, c admin.Confirmation) (string, any) {
			return s.path("/agents/%s/remove", args[0]), c
		})
}

func (a *app) offboard() *cobra.Command {
	return a.ending("offboard PERSON", "End a person's tokens, those that they issued, and their agents",
		"regate offboard --company acme lin@example.com",
		func(s session, args []string, c admin.Confirmation) (string, any) {
			return s.path("/offboard"), admin.Offboarding{Person: args[0], Confirmation: c}
		})
}

func (a *app) companies() *cobra.Command {
	list := a.onService("list", "List the companies that the token sees", "regate company list",
		func(ctx context.Context, s session, _ []string) error {
			return get(ctx, s, "/api/companies", asTable("No company yet.", "ID", func(id string) []any {
				return []any{id}
			}))
		})
	purge := a.ending("purge [COMPANY]", "Delete a company's secrets, tokens, views and documents, and keep its log",
		"regate company purge acme",
		func(s session, _ []string, c admin.Confirmation) (string, any) { return s.path("/purge"), c })
	// No company is ever implied here, though there may be only one.
	purge.PreRunE = func(_ *cobra.Command, args []string) error {
		named := optional(args, 0)
		switch {
		case named == "" && a.company == "":
			return errors.New("name the company to purge, as in `regate company purge acme`")
		case named != "" && a.company != "" && named != a.company:
			return fmt.Errorf("both %q and --company %q are named; keep one", named, a.company)
		case named != "":
			a.company = named
		}
		return a.loadConfig()
	}
	return group("company", "List and purge companies", list, purge)
}
