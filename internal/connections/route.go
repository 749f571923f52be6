package connections

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/process"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/tenants"
	"github.com/regate/regate/internal/toolset"
	"github.com/regate/regate/internal/upstream"
)

// A company that could set any variable could set LD_PRELOAD or NODE_OPTIONS, and run its own code.
var credentialVariable = regexp.MustCompile(`(?i)(^|_)(token|key|apikey|secret|password|pass|pat|credentials?)$`)

// Route is a connection under the credentials of one agent.
type Route struct {
	upstream.Target
	// MissingSecret names the credential that is not stored, if there is one.
	MissingSecret string

	tenant     *tenants.Tenant
	connection *toolset.Connection
	refs       []toolset.CredentialRef
}

// Route picks an agent's credentials. Agents that have none of their own share one route.
func (s *Service) Route(t *tenants.Tenant, c *toolset.Connection, agentID string) *Route {
	if !slices.ContainsFunc(c.CredentialRefs, func(ref toolset.CredentialRef) bool { return ref.AgentID == agentID }) {
		agentID = ""
	}
	key := upstream.Key{Company: t.ID, ConnectionID: c.ID, AgentID: agentID}
	route, _ := tenants.Memo(t, key, func() (*Route, error) {
		route := &Route{tenant: t, connection: c}
		route.refs, route.MissingSecret = c.CredentialsOf(agentID)
		var versions []*toolset.Secret
		use := func(ref toolset.SecretRef, name string) {
			if versions = append(versions, t.Toolset.Secret(ref)); versions[len(versions)-1] == nil {
				route.MissingSecret = name
			}
		}
		for _, ref := range route.refs {
			use(ref.SecretRef, ref.Key)
		}
		var loggedIn time.Time // not the login's version, or each renewal would end the sessions
		switch login := t.Toolset.Secrets[c.LoginID()]; {
		case c.NeedsLogin() && login == nil:
			route.MissingSecret = "its login (`regate connection login " + c.Key + "`)"
		case c.NeedsLogin():
			loggedIn = login.CreatedAt
		case c.OAuth != nil:
			use(c.OAuth.SecretRef, "oauth")
		}
		state, _ := json.Marshal([]any{c.TransportConfig, route.refs, c.OAuth, versions, loggedIn}) // it was decoded from JSON
		route.Target = upstream.Target{
			Key: key, Stdio: c.Transport == toolset.LocalStdio, Fingerprint: fmt.Sprintf("%x", sha256.Sum256(state)),
			Resolve: func(ctx context.Context) (upstream.Endpoint, error) { return s.resolve(ctx, route) },
		}
		return route, nil
	})
	return route
}

// anyRoute is the connection's own route or, if only agents have credentials, the first agent's that is whole.
func (s *Service) anyRoute(t *tenants.Tenant, c *toolset.Connection) *Route {
	shared := s.Route(t, c, "")
	for _, ref := range c.CredentialRefs {
		if own := s.Route(t, c, ref.AgentID); shared.MissingSecret != "" && own.MissingSecret == "" {
			return own
		}
	}
	return shared
}

func missingSecret(name string) error {
	return refusal.New(refusal.MissingSecret, "the connection has no secret for %s; store one with `regate secret set`", name)
}

func (s *Service) secret(ctx context.Context, t *tenants.Tenant, ref toolset.SecretRef, name string) (string, error) {
	secret := t.Toolset.Secret(ref)
	if secret == nil {
		return "", missingSecret(name)
	}
	value, err := s.Vault.Get(ctx, t.ID, secret.ID)
	if err == nil && value == nil {
		err = missingSecret(name)
	}
	return string(value), err
}

func (s *Service) resolve(ctx context.Context, route *Route) (endpoint upstream.Endpoint, err error) {
	c, values := route.connection, map[string]map[string]string{toolset.InHeader: {}, toolset.InQuery: {}, toolset.InEnv: {}}
	for _, header := range c.TransportConfig.Headers {
		values[toolset.InHeader][http.CanonicalHeaderKey(header.Name)] = header.Value
	}
	for _, ref := range route.refs {
		value, err := s.secret(ctx, route.tenant, ref.SecretRef, ref.Key)
		if ref.Placement == toolset.InHeader {
			if ref.Key = http.CanonicalHeaderKey(ref.Key); !httpguts.ValidHeaderFieldValue(value) {
				err = fmt.Errorf("the secret for %s holds a line break or a control character, which no header can", ref.Key)
			}
		}
		if values[ref.Placement][ref.Key] = ref.Prefix + value; err != nil {
			return endpoint, err
		}
	}
	if route.Stdio {
		endpoint.Process, err = s.program(route, values[toolset.InEnv])
		return endpoint, err
	}
	address, err := url.Parse(c.TransportConfig.URL)
	if err != nil {
		return endpoint, errors.New("its URL is malformed")
	}
	for name, value := range values[toolset.InQuery] {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+url.Values{name: {value}}.Encode(), "&")
	}
	endpoint.URL, endpoint.Header = address.String(), http.Header{"User-Agent": {"regate"}}
	for name, value := range values[toolset.InHeader] {
		endpoint.Header[name] = []string{value}
	}
	if c.OAuth != nil {
		endpoint.Tokens, err = s.tokenSource(ctx, route)
	}
	return endpoint, err
}

// CheckStdio refuses a template, or a variable, that the company may not use.
func (s *Service) CheckStdio(t *tenants.Tenant, c *toolset.ConnectionSpec) error {
	if c.Transport != toolset.LocalStdio {
		return nil
	}
	if problem, err := t.StdioProblem(c.TransportConfig.TemplateID); err != nil {
		return err
	} else if problem != "" {
		return refusal.New(refusal.StdioNotAllowed, "transportConfig.templateId: %s", problem)
	}
	for _, ref := range c.CredentialRefs {
		if !s.MaySet(c.TransportConfig.TemplateID, ref.Key) {
			return refusal.New(refusal.InvalidDocument, "credentialRefs: the template sets %s itself, or that is not a credential's name; "+
				"the operator can list it in the template's credentialEnv", ref.Key)
		}
	}
	return nil
}

// MaySet reports whether a connection may set a variable of a template's program.
func (s *Service) MaySet(templateID, variable string) bool {
	template := s.Templates[templateID]
	_, fixed := template.Env[variable]
	return slices.Contains(template.CredentialEnv, variable) || !fixed && credentialVariable.MatchString(variable)
}

// program confines a template to what it declares, and to an empty home of its own.
func (s *Service) program(route *Route, credentials map[string]string) (*process.Spec, error) {
	if err := s.CheckStdio(route.tenant, &route.connection.ConnectionSpec); err != nil {
		return nil, err
	}
	template := s.Templates[route.connection.TransportConfig.TemplateID]
	fill := func(texts ...string) (filled []string) {
		for _, text := range texts {
			filled = append(filled, strings.ReplaceAll(text, config.CompanyPlaceholder, route.Company))
		}
		return filled
	}
	path, err := exec.LookPath(fill(template.Command)[0])
	if err != nil {
		return nil, errors.Join(os.ErrNotExist, err)
	}
	home := filepath.Join(s.settings.DataDir, "slots", SlotID(route.Key))
	err = errors.Join(os.RemoveAll(home), os.MkdirAll(home, 0o700))
	for _, folder := range template.Write {
		if strings.Contains(folder, config.CompanyPlaceholder) {
			_ = os.MkdirAll(fill(folder)[0], 0o700) // it may be a file, or not ours to make
		}
	}
	spec := &process.Spec{
		Path: path, Args: fill(template.Args...), Dir: home, Network: template.Network,
		Read: append(fill(template.Read...), withInterpreter(path)...), Write: append(fill(template.Write...), home),
		Env: []string{"HOME=" + home, "TMPDIR=" + home, "LANG=C.UTF-8", "PATH=" + cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")},
	}
	for name, value := range template.Env {
		spec.Env = append(spec.Env, name+"="+fill(value)[0])
	}
	for name, value := range credentials {
		spec.Env = append(spec.Env, name+"="+value)
	}
	return spec, err
}

// withInterpreter adds to a script what its first line names, without which it could not start.
func withInterpreter(program string) []string {
	needed, start := []string{program}, make([]byte, 256)
	if file, err := os.Open(program); err == nil {
		_, _ = file.Read(start) // what cannot be read cannot be a script
		_ = file.Close()
	}
	line, _, _ := strings.Cut(string(start), "\n")
	if words, isScript := strings.CutPrefix(line, "#!"); isScript {
		for word := range strings.FieldsSeq(words) {
			if interpreter, err := exec.LookPath(word); err == nil {
				needed = append(needed, interpreter)
			}
		}
	}
	return needed
}
