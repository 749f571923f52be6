package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/strict"
)

// collection is a company's objects of one kind, which the API lists under a key.
type collection[T any] struct {
	route, key string
	// names are what a user may call an object. The first is the one to suggest.
	names func(T) []string
}

var (
	allConnections = collection[admin.Connection]{"/tools/connections", "connections",
		func(c admin.Connection) []string { return []string{c.Key, c.ID, c.Name} }}
	allApplications = collection[company.Application]{"/tools/applications", "applications",
		func(a company.Application) []string { return []string{a.Name, a.ID} }}
	allProfiles = collection[company.Profile]{"/tools/profiles", "profiles",
		func(p company.Profile) []string { return []string{p.ProfileKey, p.ID} }}
	allPolicies = collection[company.Policy]{"/tools/policies", "policies",
		func(p company.Policy) []string { return []string{p.Name, p.ID} }}
	allSecrets = collection[company.Secret]{"/secrets", "secrets",
		func(s company.Secret) []string { return []string{s.Name, s.ID} }}
	allWarnings = collection[company.Warning]{route: "/tools/lint", key: "warnings"}
)

func (c collection[T]) list(ctx context.Context, s session) ([]T, error) {
	var answer map[string][]T
	err := s.Get(ctx, s.path(c.route), &answer)
	return answer[c.key], err
}

func (c collection[T]) find(ctx context.Context, s session, name string) (none T, err error) {
	all, err := c.list(ctx, s)
	if err != nil {
		return none, err
	}
	var known []string
	for _, object := range all {
		if slices.Contains(c.names(object), name) {
			return object, nil
		}
		known = append(known, c.names(object)[0])
	}
	suggestion := strict.Suggest(name, known)
	return none, fmt.Errorf("%s is not among the company's %s%s", strict.Quote(name), c.key, suggestion)
}

// objectJob is the job of a command whose first argument names an object. It gets the other arguments.
type objectJob[T any] func(ctx context.Context, s session, object T, args []string) error

func (c collection[T]) onOne(do objectJob[T]) job {
	return func(ctx context.Context, s session, args []string) error {
		object, err := c.find(ctx, s, args[0])
		if err != nil {
			return err
		}
		return do(ctx, s, object, args[1:])
	}
}

// lister is the job of showing all of the objects.
func (c collection[T]) lister(forPeople func([]T)) job {
	return getter(c.route, func(answer map[string][]T) { forPeople(answer[c.key]) })
}

// printWarnings warns of the parts that match nothing, in one object or, with no id, in all.
func (s session) printWarnings(ctx context.Context, id string) {
	// The object is already stored, so a failure to read the warnings is ignored.
	warnings, _ := allWarnings.list(ctx, s)
	for _, warning := range warnings {
		if id == "" || warning.IsAbout(id) {
			say("warning: %s: %s", warning.Name, warning.Message)
		}
	}
}

// names shows connections, applications and catalog entries by name, where the API has their ids.
// It reads the last two kinds only if the objects that are to be shown select one. What cannot be read keeps its id.
func (s session) names(ctx context.Context, shown any) *strings.Replacer {
	encoded, _ := json.Marshal(shown) // it was decoded from JSON
	var pairs []string
	if bytes.Contains(encoded, []byte(`"catalog`)) {
		for id, name := range s.entryNames(ctx) {
			pairs = append(pairs, id, name)
		}
	}
	if bytes.Contains(encoded, []byte(`"application`)) {
		applications, _ := allApplications.list(ctx, s)
		for _, application := range applications {
			pairs = append(pairs, application.ID, application.Name)
		}
	}
	connections, _ := allConnections.list(ctx, s)
	for _, c := range connections {
		pairs = append(pairs, c.ID, c.Key)
	}
	return strings.NewReplacer(pairs...)
}

// entryNames has, by id, each catalog entry's name as a tools document writes it.
func (s session) entryNames(ctx context.Context) map[string]string {
	names := map[string]string{}
	connections, _ := allConnections.list(ctx, s)
	for _, c := range connections {
		var catalog admin.Catalog
		_ = s.Get(ctx, connectionPath(c, "/catalog"), &catalog)
		for _, entry := range catalog.Entries {
			names[entry.ID] = c.Key + "/" + entry.QualifiedName()
		}
	}
	return names
}
