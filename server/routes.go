package server

import (
	"net/http"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
)

// Route is one operation of the API: who may ask for it, what serves it, and what the OpenAPI document says of it.
type Route struct {
	Method, Path string
	// Who is nil for a route that needs no token.
	Who identity.Permission
	// Query lists the parameters. Any other is refused: a mistyped filter would match everything.
	Query []string

	handler
	id, summary string
	status      int
	// commits marks the routes whose credential is checked again in the call's commit.
	commits bool
	// probe marks the routes that answer at any Host, because a supervisor asks at an address of its own.
	probe bool

	// The rest is only for the OpenAPI document.
	required []string // keys of the body
	headers  []string
	others   map[int]any // answers, by their status
	open     bool        // the body may have unknown keys
	streams  bool        // the answer may be an event stream
}

// Routes lists those that need a token, for whatever must cover all of them.
func Routes() []Route {
	return slices.DeleteFunc((&server{}).routes(), func(route Route) bool { return route.Who == nil })
}

func (s *server) routes() []Route {
	return conditional(slices.Concat(
		s.runRoutes(),
		s.callRoutes(), s.mcpRoutes(), s.authZENRoutes(), s.credentialRoutes(), s.companyRoutes(), s.connectionRoutes(),
		s.ruleRoutes(), s.approvalRoutes(), s.runtimeRoutes(), s.bridgeRoutes(), s.auditRoutes(), s.bundleRoutes(),
		s.commandRoutes(), s.serviceRoutes(), s.signOnRoutes(), s.hookRoutes(), s.labelRoutes(), s.endingRoutes(),
	))
}

const (
	get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
	companyPath                   = "/api/companies/:companyId"
	tools                         = companyPath + "/tools"
)

var operate, administer, inspect = identity.Operate, identity.Administer, identity.Inspect

// owners has the routes that name an object and no company, by the start of their path.
var owners = map[string]company.Collection{
	"/api/tool-applications/":    company.Applications,
	"/api/tool-connections/":     company.Connections,
	"/api/tool-catalog-entries/": company.Entries,
	"/api/tool-profiles/":        company.Profiles,
	"/api/tool-profile-entries/": company.Profiles,
	"/api/secrets/":              company.Secrets,
}

func on(method, path string, who identity.Permission, serve handler, query ...string) Route {
	return Route{Method: method, Path: path, Who: who, Query: query, handler: serve, status: http.StatusOK}
}

// named gives the route its OpenAPI operationId and summary.
func (route Route) named(id, summary string) Route {
	route.id, route.summary = id, summary
	return route
}

// creating answers with 201.
func (route Route) creating() Route {
	route.status = http.StatusCreated
	return route
}

func (route Route) committing() Route {
	route.commits = true
	return route
}

// under wraps the answer in an object with one key.
func (route Route) under(key string) Route {
	handle := route.handle
	route.answer = fields{key: route.answer}
	route.handle = func(r *request) (any, error) {
		answer, err := handle(r)
		return map[string]any{key: answer}, err
	}
	return route
}

// takes describes a body that the handler's types do not show.
func (route Route) takes(shape any) Route {
	route.body = shape
	return route
}

// gives describes an answer that the handler's types do not show.
func (route Route) gives(shape any) Route {
	route.answer = shape
	return route
}

// needs names the keys that a body must have.
func (route Route) needs(keys ...string) Route {
	route.required = keys
	return route
}

// heeds names the request headers that the handler reads.
func (route Route) heeds(headers ...string) Route {
	route.headers = headers
	return route
}
