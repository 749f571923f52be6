package server

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/regate/regate/internal/capacity"
	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/strict"
)

// Route is one row of the API.
type Route struct {
	Method, Path string
	Who          identity.Permission
	// Query lists the parameters. Any other is refused: a mistyped filter would match everything.
	Query []string

	handle func(*request) (any, error)
	// commits marks the routes whose credential is checked again in the call's commit.
	commits bool
}

// request is an authenticated request for one route.
type request struct {
	echo.Context
	server *server
	ctx    context.Context
	caller *identity.Credential
	// company is the one in the path, and the caller may see it.
	company string
	status  int
}

// written is the answer of a handler that has written its own.
type written struct{}

func (s *server) serve(route Route) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := &request{Context: c, server: s, ctx: c.Request().Context(), status: http.StatusOK}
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
	if err := guard.checkOrigin(r.Request()); err != nil {
		return err
	}
	if r.caller, err = guard.authenticate(r.ctx, r.Request(), route.commits); err != nil {
		return err
	}
	if slices.Contains(r.ParamValues(), "") {
		return echo.ErrNotFound // to a handler, an empty id would mean a new object
	}
	if named := r.param("companyId"); named != "" {
		if r.company, err = r.caller.Company(named); err != nil {
			return err
		}
	}
	if err := capacity.Admit(r.Request(), r.caller); err != nil {
		return err
	}
	if err := r.caller.Require(route.Who); err != nil || r.Request().URL.RawQuery == "" || route.commits {
		return err
	}
	for name, values := range governance.InOrder(r.QueryParams()) {
		if !slices.Contains(route.Query, name) {
			return invalid("unknown query parameter %s%s", strict.Quote(name), strict.Suggest(name, route.Query))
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

func (r *request) bytes(limit int64, limitName string) ([]byte, error) {
	tooLarge := func() error {
		return refusal.New(refusal.TooLarge, "the request body is larger than limits.%s (%d bytes)", limitName, limit)
	}
	length := r.Request().ContentLength
	if length > limit {
		return nil, tooLarge()
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), 32<<10)+bytes.MinRead))
	_, err := body.ReadFrom(capacity.Body(r.Request(), limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return nil, refused
	} else if err != nil {
		return nil, invalid("the request body was cut off")
	}
	return body.Bytes(), nil
}

// A decoded value takes about this much memory, however short it is as JSON or YAML.
const bytesOfValue = 128

// text reads a body that may have come from a file, within the limits on size and depth.
func (r *request) text(limit int64, limitName string) ([]byte, error) {
	body, err := r.bytes(limit, limitName)
	if err != nil {
		return nil, err
	}
	if body, err = strict.Text(body); err != nil {
		return nil, invalid("the request body is not text: %v", err)
	}
	if depth := r.server.Config.Limits.MaxJSONDepth; strict.DeeperThan(body, depth) {
		return nil, invalid("the request body nests deeper than limits.maxJsonDepth (%d)", depth)
	}
	values := bytes.Count(body, []byte(",")) + bytes.Count(body, []byte("\n"))
	return body, capacity.Hold(r.Request(), int64(values)*bytesOfValue)
}

// json reads a JSON body. None is an empty object.
func (r *request) json() ([]byte, error) {
	body, err := r.text(r.server.Config.Limits.MaxRequestBytes, "maxRequestBytes")
	if err == nil && len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	return body, err
}

// taking adapts a handler that takes a JSON body.
func taking[Body any](handle func(*request, Body) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		var body Body
		data, err := r.json()
		if err != nil {
			return nil, err
		}
		if jsontext.Value(data).Kind() != '{' {
			return nil, invalid("the request body must be a JSON object")
		}
		if err := strict.JSON(data, &body); err != nil {
			return nil, invalid("%v", err)
		}
		return handle(r, body)
	}
}

// takingFile adapts a handler that takes a document, as JSON or YAML.
func takingFile[Document any](parse func([]byte) (*Document, error), handle func(*request, *Document) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		data, err := r.text(r.server.Config.Limits.MaxDocumentBytes, "maxDocumentBytes")
		if err != nil {
			return nil, err
		}
		document, err := parse(data)
		if err != nil {
			return nil, err
		}
		return handle(r, document)
	}
}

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
