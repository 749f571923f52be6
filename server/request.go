package server

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/host/capacity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// request is for one route. It has a caller, unless the route needs no token.
type request struct {
	echo.Context
	server *server
	ctx    context.Context
	caller *identity.Credential
	// in has the company that the path names, or whose object it names. The caller may see it.
	in     admin.Request
	status int
}

func (s *server) serve(route Route) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := &request{Context: c, server: s, ctx: c.Request().Context(), status: route.status}
		if id := c.Request().Header.Get(requestIDHeader); id != "" && slices.Contains(route.headers, requestIDHeader) {
			c.Response().Header().Set(requestIDHeader, id)
		}
		if err := r.admit(route); err != nil {
			return err
		}
		answer, err := route.handle(r)
		if _, done := answer.(written); err != nil || done {
			return err
		}
		return write(c, r.status, answer)
	}
}

func (r *request) admit(route Route) (err error) {
	guard := r.server.guard
	if route.probe {
		return nil
	}
	if err := guard.checkOrigin(r.Request()); err != nil || route.Who == nil {
		return err
	}
	authenticate := guard.authenticate
	if route.commits {
		authenticate = guard.recall
	}
	if r.caller, err = authenticate(r.Request(), tokenOf(r.Request())); err != nil {
		return err
	}
	if slices.Contains(r.ParamValues(), "") {
		return echo.ErrNotFound // to a handler, an empty id would mean a new object
	}
	if named := r.param("companyId"); named != "" {
		if _, err := r.caller.Company(named); err != nil {
			return err
		}
	}
	if err := capacity.Admit(r.Request(), r.caller); err != nil {
		return err
	}
	if err := r.caller.Require(route.Who); err != nil || route.commits {
		return err
	}
	if err := r.checkQuery(route.Query); err != nil {
		return err
	}
	if err := r.openCompany(route); err != nil {
		return err
	}
	return r.heedVersion(route)
}

func (r *request) openCompany(route Route) (err error) {
	start, _, _ := strings.Cut(route.Path, ":")
	if collection, isOwned := owners[start]; isOwned {
		r.in, err = r.server.Companies.OpenOwner(r.ctx, r.caller, collection, r.param("id"))
	} else if named := r.param("companyId"); named != "" {
		r.in, err = r.server.Companies.Open(r.ctx, r.caller, named)
	}
	return err
}

func (r *request) checkQuery(known []string) error {
	for name, values := range company.InOrder(r.QueryParams()) {
		if !slices.Contains(known, name) {
			return invalid("unknown query parameter %s%s", strict.Quote(name), strict.Suggest(name, known))
		} else if len(values) > 1 {
			return invalid("the query parameter %s is given twice; keep one", name)
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return refusal.New(refusal.InvalidRequest, format, args...)
}

// param is decoded, which echo leaves undone whenever the path holds an escaped slash.
func (r *request) param(name string) string {
	if decoded, err := url.PathUnescape(r.Param(name)); err == nil && r.Request().URL.RawPath != "" {
		return decoded
	}
	return r.Param(name)
}

// named returns the company of a route that takes it in the query.
func (r *request) named() (string, error) { return r.caller.Company(r.QueryParam("companyId")) }

func (r *request) number(name string, unset, most int64) (int64, error) {
	text := r.QueryParam(name)
	if text == "" {
		return unset, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 1 || number > most {
		return 0, invalid("%s is %s; use a whole number from 1 to %d", name, strict.Quote(text), most)
	}
	return number, nil
}

func (r *request) time(name string) (time.Time, error) {
	text := strings.Replace(r.QueryParam(name), " ", "+", 1) // an unescaped + arrives as a space
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return at, invalid("%s is %s; use a time such as 2030-01-31T09:00:00Z", name, strict.Quote(text))
	}
	return at, nil
}
