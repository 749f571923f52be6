package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/refusal"
)

func (a *app) settings() *cobra.Command {
	var layer string
	var force bool
	printSettings := func(settings jsontext.Value) { _ = printJSON(settings) } // people get JSON too
	show := a.inCompany("get", "Print the settings that hold", "regate settings get --company acme",
		func(ctx context.Context, s session, _ []string) error {
			return get(ctx, s, client.Query(s.path("/settings"), "layer", layer), printSettings)
		})
	show.Flags().StringVar(&layer, "layer", "", "only what the operator, or the company, set")
	replace := func(ctx context.Context, s session, args []string) error {
		data, err := a.readDocument(args[0])
		if err != nil {
			return err
		}
		path := client.Query(s.path("/settings"), "force", strconv.FormatBool(force))
		return act(ctx, s, http.MethodPut, path, data, printSettings)
	}
	set := a.inCompany("set FILE", "Replace your own layer with a JSON or YAML file, or with stdin for -",
		"echo 'autoIndex: true' | regate settings set --company acme -", replace)
	set.Flags().BoolVar(&force, "force", false, "save it even if its roots shut out a folder that is bound")
	root := a.inCompany("add-root DIR", "As the operator, let the folders under one more root be bound",
		"regate settings add-root --company acme /srv/repositories",
		func(ctx context.Context, s session, args []string) error {
			var caller identity.Credential
			dir, err := filepath.Abs(args[0])
			if err := cmp.Or(err, s.Get(ctx, "/api/identity", &caller)); err != nil {
				return err
			} else if caller.Role != identity.Operator {
				return errors.New("only the operator can add a root; a company's own settings only narrow them")
			}
			if _, err := addRoot(ctx, s, dir); err != nil {
				return err
			}
			return get(ctx, s, s.path("/settings"), printSettings)
		})
	return group("settings", "Read and write a company's settings", show, set, root)
}

// addRoot keeps the rest of the operator's layer, and every folder that is bound.
func addRoot(ctx context.Context, s session, dir string) (restore func() error, err error) {
	var before, effective company.Settings
	var document company.Governance
	header, err := s.Do(ctx, http.MethodGet, s.path("/settings?layer=operator"), nil, nil, &before)
	if err := cmp.Or(err, s.Get(ctx, s.path("/settings"), &effective)); err != nil {
		return nil, err
	}
	if err := s.Get(ctx, s.path("/governance"), &document); err != nil && !client.Refused(err, refusal.NotFound) {
		return nil, err
	}
	bound := slices.Sorted(maps.Values(effective.Workspaces))
	for _, binding := range company.InOrder(document.Projects) {
		bound = append(bound, binding.Path)
	}
	after := before
	after.AllowedProjectRoots = admin.RootsWith(before.AllowedProjectRoots, dir, bound)
	_, err = s.Do(ctx, http.MethodPut, s.path("/settings"), http.Header{"If-Match": header["Etag"]}, after, nil)
	return func() error { return s.Call(ctx, http.MethodPut, s.path("/settings"), before, nil) }, err
}
