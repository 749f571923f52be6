package company

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// CodeGraph is the id and the key of the built-in connection, and the id of its application.
const CodeGraph = "codegraph"

// Meta is what every object has, and no caller sets.
type Meta struct {
	ID        string    `json:"id"`
	CompanyID string    `json:"companyId"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// NewMeta is for an object that is made now.
func NewMeta(company string) Meta {
	now := time.Now().UTC()
	return Meta{ID: uuid.Must(uuid.NewV7()).String(), CompanyID: company, CreatedAt: now, UpdatedAt: now}
}

// Touched is the same object, changed now.
func (m Meta) Touched() Meta {
	m.UpdatedAt = time.Now().UTC()
	return m
}

// DerivedID is the same wherever it is made from the same names.
func DerivedID(names ...string) string {
	id := uuid.NameSpaceURL
	for _, name := range names {
		id = uuid.NewSHA1(id, []byte(name))
	}
	return id.String()
}

// Application groups connections.
type Application struct {
	Meta            `json:",inline"`
	ApplicationSpec `json:",inline"`
}

// ApplicationSpec is what an admin sets.
type ApplicationSpec struct {
	Name        string         `json:"name,omitempty"`
	Description string         `json:"description,omitempty"`
	Type        string         `json:"type,omitempty"`
	Metadata    jsontext.Value `json:"metadata,omitzero"`
}

// The transports, and a connection's statuses.
const (
	RemoteHTTP = "remote_http"
	LocalStdio = "local_stdio"

	Draft    = "draft"
	Active   = "active"
	Disabled = "disabled"
	Archived = "archived"
)

// Connection is one MCP server.
type Connection struct {
	Meta `json:",inline"`
	// Key starts its tools' names, and outlasts a change of its name.
	Key            string `json:"key"`
	ConnectionSpec `json:",inline"`
	// Promised names, by entry id, the tools that a Tools selects, which need not be discovered yet.
	Promised map[string]string `json:"promisedTools,omitzero"`
}

func (c *Connection) archived() *Connection {
	archived := *c
	archived.Enabled, archived.Status = false, Archived
	return &archived
}

// ConnectionSpec is what an admin sets.
type ConnectionSpec struct {
	Name            string          `json:"name,omitempty"`
	ApplicationID   string          `json:"applicationId,omitempty"`
	Transport       string          `json:"transport"`
	TransportConfig TransportConfig `json:"transportConfig"`
	CredentialRefs  []CredentialRef `json:"credentialRefs,omitzero"`
	OAuth           *OAuth          `json:"oauth,omitzero"`
	Sharing         string          `json:"sharing,omitempty"`
	// TimeoutMs is how long a call may go without progress. Unless it is set, that is limits.callTimeoutMs.
	TimeoutMs int64 `json:"timeoutMs,omitzero"`
	// ValidateArguments is true unless it is set. False is for a server whose schemas are wrong.
	ValidateArguments *bool  `json:"validateArguments,omitzero"`
	Enabled           bool   `json:"enabled"`
	Status            string `json:"status,omitempty"`
}

// TransportConfig says where a server is: at a URL, or behind one of the operator's templates.
type TransportConfig struct {
	URL        string   `json:"url,omitempty"`
	Headers    []Header `json:"headers,omitzero"`
	TemplateID string   `json:"templateId,omitempty"`
}

// Header is sent with every request. It holds no credential.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// SecretRef names a secret by its id or by its name.
type SecretRef struct {
	SecretID   string `json:"secretId,omitempty"`
	SecretName string `json:"secretName,omitempty"`
}

// The placements of a credential.
const (
	InHeader = "header"
	InQuery  = "query"
	InEnv    = "env"
)

// CredentialRef puts a secret into what the server is sent.
type CredentialRef struct {
	Name      string `json:"name,omitempty"`
	SecretRef `json:",inline"`
	Placement string `json:"placement"`
	Key       string `json:"key"`
	Prefix    string `json:"prefix,omitempty"`
	// AgentID makes it one agent's, in place of the connection's own with the same key.
	AgentID string `json:"agentId,omitempty"`
}

// The ways in which a connection gets access tokens.
const (
	ClientCredentials = "client_credentials"
	AuthorizationCode = "authorization_code"
)

// OAuth gets access tokens with client credentials or, under AuthorizationCode, with a person's consent.
type OAuth struct {
	Grant string `json:"grant,omitempty"`
	// Issuer takes the place of the one that the server names.
	Issuer    string `json:"issuer,omitempty"`
	TokenURL  string `json:"tokenUrl,omitempty"`
	ClientID  string `json:"clientId,omitempty"`
	SecretRef `json:",inline"`
	Scopes    []string `json:"scopes,omitzero"`
	Resource  string   `json:"resource,omitempty"`
	// AssumeS256 accepts an Issuer whose metadata does not say which PKCE methods it supports.
	AssumeS256 bool `json:"assumeS256,omitzero"`
}

// Secret describes a stored secret. Its value is kept apart, and has no history.
type Secret struct {
	Meta        `json:",inline"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Version     int    `json:"version"`
	// LoginOf is the connection whose tokens these are. Nothing else can refer to them.
	LoginOf string `json:"loginOf,omitempty"`
	// AgentID is the one agent that may use a login. Without it, the login is for every agent that has none.
	AgentID string `json:"agentId,omitempty"`
	// WantedScopes are those that the server has demanded of a login. The next login asks for them.
	WantedScopes []string `json:"wantedScopes,omitzero"`
	// Ended means that a login could not be renewed.
	Ended bool `json:"ended,omitzero"`
}

// ValidatesArguments reports whether calls are checked against their tool's schema.
func (c *ConnectionSpec) ValidatesArguments() bool {
	return c.ValidateArguments == nil || *c.ValidateArguments
}

// Webhook is told of each new action request and quarantine.
type Webhook struct {
	URL       string `json:"url"`
	SecretRef `json:",inline"`
}

// Profile picks the tools that those it is bound to can see.
type Profile struct {
	Meta        `json:",inline"`
	ProfileSpec `json:",inline"`
}

// ProfileSpec is what an admin sets.
type ProfileSpec struct {
	ProfileKey  string `json:"profileKey,omitempty"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	// Status can only be active: a profile that was switched off would stop limiting its scope.
	Status        string         `json:"status,omitempty"`
	Metadata      jsontext.Value `json:"metadata,omitzero"`
	DefaultAction string         `json:"defaultAction,omitempty"`
	// OnlyNarrows makes it give nothing: its targets keep those of their tools that it includes.
	OnlyNarrows bool             `json:"onlyNarrows,omitzero"`
	Entries     []ProfileEntry   `json:"entries"`
	Bindings    []ProfileBinding `json:"bindings"`
}

// The effects of a profile's entry.
const (
	Include = "include"
	Exclude = "exclude"
)

// ProfileEntry includes or excludes the tools that it selects.
type ProfileEntry struct {
	ID            string `json:"id,omitempty"`
	SelectorType  string `json:"selectorType"`
	SelectorValue string `json:"selectorValue,omitempty"`
	Effect        string `json:"effect,omitempty"`
	// RiskLevel narrows the entry to the tools of one risk. In an entry that selects by risk, it is the selectorValue.
	RiskLevel string `json:"riskLevel,omitempty"`
	// KeepsApproval includes the tools without naming them, so that one which writes still waits for a person.
	KeepsApproval bool `json:"keepsApproval,omitzero"`

	// Each of these may stand for selectorValue. They are not stored.
	ApplicationID  string `json:"applicationId,omitempty"`
	ConnectionID   string `json:"connectionId,omitempty"`
	CatalogEntryID string `json:"catalogEntryId,omitempty"`
	ToolName       string `json:"toolName,omitempty"`
}

// ProfileBinding puts a profile on a company, project, group, agent, routine or issue.
type ProfileBinding struct {
	TargetType string `json:"targetType"`
	TargetID   string `json:"targetId,omitempty"`
	Priority   int    `json:"priority,omitzero"`
}
