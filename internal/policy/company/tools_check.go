package company

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/regate/regate/internal/call/redact"
	"github.com/regate/regate/internal/wire/address"
	"github.com/regate/regate/internal/wire/strict"
)

// With two underscores and a tool's name, a key stays within longestListedName.
const (
	longestKey       = 20
	longestTimeoutMs = 24 * 3_600_000
)

// The kinds of selector in a profile, and the selector of a policy that each is.
var selectorDimensions = map[string]string{
	"application":   "applicationId",
	"connection":    "connectionId",
	"catalog_entry": "catalogEntryId",
	"tool_name":     "toolName",
	"risk_level":    "riskLevel",
}

var (
	notInKey        = regexp.MustCompile(`[^a-z0-9_]+|__+`)
	variableName    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	protocolHeaders = regexp.MustCompile(
		`(?i)^(host|accept|accept-encoding|connection|upgrade|te|transfer-encoding|content-.*|mcp-.*|last-event-id)$`)
)

// KeyOf makes a connection's key from its name.
func KeyOf(name string) string {
	key := strings.Trim(notInKey.ReplaceAllString(strings.ToLower(name), "-"), "-_")
	return cmp.Or(strings.Trim(key[:min(len(key), longestKey)], "-_"), "server")
}

// FreeKey is KeyOf, with a number if another connection has that.
func (s *Toolset) FreeKey(name string) string {
	base := KeyOf(name)
	key := base
	for n := 2; key == CodeGraph || s.ConnectionByKey(key) != nil; n++ {
		key = fmt.Sprintf("%s-%d", KeyOf(base[:min(len(base), longestKey-5)]), n)
	}
	return key
}

// Check fills in the defaults, and refuses what could not work or would expose a credential.
func (c *ConnectionSpec) Check(found *Problems, known *Toolset) {
	if c.Transport == "mcp_remote" { // Paperclip's own name for it
		c.Transport = RemoteHTTP
	}
	if c.Enabled {
		c.Status = cmp.Or(c.Status, Active)
	} else {
		c.Status = cmp.Or(c.Status, Draft)
	}
	found.Name("name", c.Name)
	found.OneOf("transport", c.Transport, RemoteHTTP, LocalStdio)
	found.OneOf("sharing", c.EffectiveSharing(), PerAgent, PerRun, PerCompany)
	found.OneOf("status", c.Status, Draft, Active, Disabled, Archived)
	if c.TimeoutMs < 0 || c.TimeoutMs > longestTimeoutMs {
		found.Add("timeoutMs", "is %d; give milliseconds up to %d (a day), or 0 for the service's own limit",
			c.TimeoutMs, longestTimeoutMs)
	}
	if c.Enabled && c.Status != Active {
		found.Add("status", "is %s, but enabled is true; set both, or only one", c.Status)
	}
	if c.ApplicationID != "" && known.Applications[c.ApplicationID] == nil {
		found.Add("applicationId", "%s is not one of the company's applications", strict.Quote(c.ApplicationID))
	}
	config := c.TransportConfig
	hasRemoteSettings := config.URL != "" || len(config.Headers) > 0 || c.OAuth != nil
	switch {
	case c.Transport == LocalStdio && (config.TemplateID == "" || hasRemoteSettings):
		found.Add("transportConfig",
			"needs templateId and nothing else for local_stdio; `regate connection templates` lists them")
	case c.Transport == RemoteHTTP && config.TemplateID != "":
		found.Add("transportConfig.templateId", "is only for local_stdio")
	case c.Transport == RemoteHTTP:
		c.TransportConfig.URL = CheckURL(found, "transportConfig.url", config.URL)
	}
	for _, header := range c.TransportConfig.Headers {
		checkHeader(found, "transportConfig.headers", header.Name, header.Value)
		if redact.IsCredentialName(header.Name) {
			found.Add("transportConfig.headers",
				"%s is a credential; store it as a secret, and name that in credentialRefs", strict.Quote(header.Name))
		}
	}
	c.checkCredentials(found, known)
}

func (c *ConnectionSpec) checkCredentials(found *Problems, known *Toolset) {
	placements := []string{InHeader, InQuery}
	if c.Transport == LocalStdio {
		placements = []string{InEnv}
	}
	type use struct{ agentID, place string }
	taken := map[use]bool{}
	for i := range c.CredentialRefs {
		ref, field := &c.CredentialRefs[i], fmt.Sprintf("credentialRefs.%d", i)
		ref.Key = cmp.Or(ref.Key, ref.Name)
		ref.Placement = cmp.Or(ref.Placement, placements[0])
		known.CheckSecret(found, field, ref.SecretRef)
		found.OneOf(field+".placement", ref.Placement, placements...)
		switch {
		case ref.Placement == InHeader:
			checkHeader(found, field+".key", ref.Key, ref.Prefix)
		case ref.Key == "", ref.Placement != InQuery && !variableName.MatchString(ref.Key):
			found.Add(field+".key", "is %s; name the variable or the parameter", strict.Quote(ref.Key))
			continue
		}
		this := use{ref.AgentID, ref.place()}
		if taken[this] {
			found.Add(field+".key", "%s is set twice; keep one", strict.Quote(ref.Key))
		}
		taken[this] = true
	}
	if c.OAuth != nil {
		c.OAuth.check(found, known)
	}
}

func (o *OAuth) check(found *Problems, known *Toolset) {
	found.OneOf("oauth.grant", cmp.Or(o.Grant, ClientCredentials), ClientCredentials, AuthorizationCode)
	consented, hasSecret := o.Grant == AuthorizationCode, o.SecretRef != SecretRef{}
	if !consented || hasSecret {
		found.Name("oauth.clientId", fmt.Sprintf("%.100s", o.ClientID))
		known.CheckSecret(found, "oauth", o.SecretRef)
	}
	if o.AssumeS256 && o.Issuer == "" {
		found.Add("oauth.issuer", "is required with assumeS256, which vouches for that one issuer")
	}
	switch {
	case !consented && o.Issuer != "":
		found.Add("oauth.issuer", "is only for the grant %s", AuthorizationCode)
	case !consented:
		o.TokenURL = CheckURL(found, "oauth.tokenUrl", o.TokenURL)
	case o.TokenURL != "":
		found.Add("oauth.tokenUrl", "is only for the grant %s; here it is discovered", ClientCredentials)
	case o.Issuer != "":
		o.Issuer = CheckURL(found, "oauth.issuer", o.Issuer)
	case hasSecret:
		found.Add("oauth.issuer", "is required with a client's secret, or the server could have that sent anywhere")
	}
}

func (r CredentialRef) place() string { return r.Placement + " " + strings.ToLower(r.Key) }

func checkHeader(found *Problems, field, name, value string) {
	isValid := httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
	if !isValid || protocolHeaders.MatchString(name) {
		found.Add(field, "%s is not a header that a connection can set, or its value holds a control character",
			strict.Quote(name))
	}
}

// CheckURL tidies a URL, and refuses one that is not HTTP or that holds a credential. It is never quoted back.
func CheckURL(found *Problems, field, typed string) string {
	text := address.Tidy(typed)
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		found.Add(field, "must be a URL that starts with https:// or http://")
		return text
	}
	exposed := parsed.User != nil
	for name := range parsed.Query() {
		exposed = exposed || redact.IsCredentialName(name)
	}
	if exposed {
		found.Add(field, "holds a credential; "+
			"store it as a secret, and name that in credentialRefs with the placement header or query")
	}
	return text
}

// CheckSecret lets a name stand for a secret that is stored later, as in a bundle.
func (s *Toolset) CheckSecret(found *Problems, field string, ref SecretRef) {
	switch {
	case (ref.SecretID == "") == (ref.SecretName == ""):
		found.Add(field, "needs either secretId or secretName")
	case ref.SecretID != "" && s.Secret(ref) == nil:
		found.Add(field+".secretId", "%s is not one of the company's secrets", strict.Quote(ref.SecretID))
	}
}

// Check fills in the defaults and the entries' ids.
func (p *Profile) Check(found *Problems, known *Toolset) {
	p.ProfileKey, p.Name = cmp.Or(p.ProfileKey, p.Name), cmp.Or(p.Name, p.ProfileKey)
	p.DefaultAction = cmp.Or(p.DefaultAction, "deny")
	found.Name("profileKey", p.ProfileKey)
	found.OneOf("status", cmp.Or(p.Status, Active), Active)
	found.OneOf("defaultAction", p.DefaultAction, "deny", "allow")
	p.Entries, p.Bindings = slices.Clone(p.Entries), slices.Clone(p.Bindings)
	for i := range p.Entries {
		entry := &p.Entries[i]
		entry.check(found, fmt.Sprintf("entries.%d", i), known)
		if ProfileOf(entry.ID) != p.ID {
			entry.ID = p.ID + "_" + strings.ToLower(rand.Text()[:8])
		}
	}
	for i := range p.Bindings {
		p.Bindings[i].Check(found, p.CompanyID)
	}
}

// ProfileOf returns the id of the profile that an entry is in.
func ProfileOf(entryID string) string {
	profileID, _, _ := strings.Cut(entryID, "_")
	return profileID
}

func (e *ProfileEntry) check(found *Problems, field string, known *Toolset) {
	typed := map[string]string{
		"application":   e.ApplicationID,
		"connection":    e.ConnectionID,
		"catalog_entry": e.CatalogEntryID,
		"tool_name":     e.ToolName,
	}
	if e.SelectorType == "risk_level" {
		typed["risk_level"], e.RiskLevel = e.RiskLevel, ""
	}
	value := cmp.Or(typed[e.SelectorType], e.SelectorValue)
	maps.DeleteFunc(typed, func(selectorType, set string) bool { return selectorType == e.SelectorType || set == "" })
	if len(typed) > 0 {
		found.Add(field, "has a field of another selectorType than %s, which would be ignored; "+
			"make it an entry of its own", strict.Quote(e.SelectorType))
	}
	*e = ProfileEntry{
		ID: e.ID, SelectorType: e.SelectorType, SelectorValue: value, Effect: cmp.Or(e.Effect, Include),
		RiskLevel: e.RiskLevel, KeepsApproval: e.KeepsApproval,
	}
	found.OneOf(field+".riskLevel", cmp.Or(e.RiskLevel, string(Read)), Risks...)
	if e.KeepsApproval && e.Effect == Exclude {
		found.Add(field+".keepsApproval", "is only for an entry that includes")
	}
	found.OneOf(field+".selectorType", e.SelectorType,
		"application", "connection", "catalog_entry", "tool_name", "risk_level")
	found.OneOf(field+".effect", e.Effect, Include, Exclude)
	known.checkSelected(found, field+".selectorValue", selectorDimensions[e.SelectorType], value)
}

// checkSelected refuses a value that selects nothing now, and never could.
func (s *Toolset) checkSelected(found *Problems, field, dimension, value string) {
	exists := true
	switch dimension {
	case "riskLevel":
		found.OneOf(field, value, Risks...)
	case "applicationId":
		exists = value == CodeGraph || value == Agent || s.Applications[value] != nil
	case "connectionId":
		exists = value == CodeGraph || value == Agent || s.Connections[value] != nil || s.Catalogs[value] != nil
	case "catalogEntryId":
		promises := func(c *Connection) bool { return c.Promised[value] != "" }
		exists = s.Entry(value) != nil || Find(s.Connections, promises) != nil
	default:
		found.Name(field, value)
	}
	if !exists {
		found.Add(field, "the company has none with the id %s; if it was archived, remove what names it",
			strict.Quote(value))
	}
}

// Check leaves a company's binding without a target id, so that it reads the same in any company.
func (b *ProfileBinding) Check(found *Problems, company string) {
	found.OneOf("targetType", b.TargetType, "company", "project", "group", "agent", "routine", "issue")
	switch {
	case b.TargetType != "company":
		found.Name("targetId", b.TargetID)
	case cmp.Or(b.TargetID, company) != company:
		found.Add("targetId", "is %s; for the company, use its own id or leave it out", strict.Quote(b.TargetID))
	default:
		b.TargetID = ""
	}
}
