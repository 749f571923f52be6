package server

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const ifMatchHeader = "If-Match"

// isVersioned reports whether a route is about objects that people edit. Governance has stricter rules of its own.
func (route Route) isVersioned() bool {
	start, _, _ := strings.Cut(route.Path, ":")
	_, isOwned := owners[start]
	isUnder := func(prefix string) bool { return strings.HasPrefix(route.Path, prefix) }
	return isOwned || slices.ContainsFunc([]string{tools, companyPath + "/settings", companyPath + "/secrets"}, isUnder)
}

// conditional describes If-Match on each route that heeds it.
func conditional(routes []Route) []Route {
	for i, route := range routes {
		if route.isVersioned() && route.Method != get {
			routes[i].headers = append(routes[i].headers, ifMatchHeader)
		}
	}
	return routes
}

// heedVersion tags what is read with the company's version, and keeps a write from undoing what came after its tag.
func (r *request) heedVersion(route Route) error {
	if !route.isVersioned() {
		return nil
	}
	if route.Method == get {
		r.Response().Header().Set("ETag", fmt.Sprintf(`"%d"`, r.in.Company.Version))
		return nil
	}
	ifMatch := r.Request().Header.Get(ifMatchHeader)
	tags := admin.Tags(ifMatch)
	if ifMatch == "" || slices.Contains(tags, "*") {
		return nil
	}
	latest := int64(-1)
	for _, tag := range tags {
		if version, err := strconv.ParseInt(tag, 10, 64); err == nil && version <= r.in.Company.Version {
			latest = max(latest, version)
		}
	}
	if latest < 0 {
		const message = "If-Match is %s, which is no ETag of this company; send the one that came with what you read"
		return refusal.New(refusal.PreconditionFailed, message, strict.Quote(ifMatch))
	}
	r.in.Base = &latest
	return nil
}
