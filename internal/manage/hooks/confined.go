package hooks

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regate/regate/internal/wire/client"
)

// Confinement is where a client is to run: in a sandbox, with a home and managed settings of its own.
type Confinement struct {
	// Home is the run's lasting home, Carried a folder that lasts with it out of the run's reach, and Managed an
	// empty one. All are paths on the host.
	Home, Carried, Managed string
	// Hook says how the client starts the hook, in the sandbox.
	Hook Setup
	// MCP is regate's address there, and Token the run's session.
	MCP, Token string
}

// Ready is what else a confined client needs.
type Ready struct {
	// ManagedAt is where it looks for its managed settings.
	ManagedAt string
	Env       []string
	// ModelURLs are the addresses that its user has given its model.
	ModelURLs []string
}

// confinedClient is what makes one client start ready.
type confinedClient struct {
	// variables hold its login, or say where its model is.
	variables []string
	fixed     []string
	carried   []carried
	// managed returns what its managed files need besides the hook, by their names.
	managed func(Confinement) map[string]object
}

type object = map[string]any

const serverName = "regate"

func (in Confinement) bearer() object { return object{"Authorization": "Bearer " + in.Token} }

var confinedClients = map[string]confinedClient{
	claude: {
		variables: strings.Fields(`ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_MODEL
			CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY`),
		fixed: []string{"DISABLE_AUTOUPDATER=1", "IS_SANDBOX=1"},
		carried: []carried{
			{".claude/.credentials.json", "claudeAiOauth"},
			{".claude/settings.json", "model theme"},
			{".claude.json", "oauthAccount primaryApiKey customApiKeyResponses hasCompletedOnboarding theme"},
		},
		managed: func(in Confinement) map[string]object {
			server := object{"type": "http", "url": in.MCP, "headers": in.bearer()}
			return map[string]object{
				"managed-settings.json": {
					"sandbox": object{"enabled": false}, "permissions": object{"allow": []any{"mcp__" + serverName}},
				},
				"managed-mcp.json": {"mcpServers": object{serverName: server}},
			}
		},
	},
	codex: {
		variables: strings.Fields("OPENAI_API_KEY CODEX_API_KEY OPENAI_BASE_URL"),
		carried: []carried{
			{".codex/auth.json", "auth_mode OPENAI_API_KEY tokens last_refresh"},
			{".codex/config.toml", "model model_provider model_providers model_reasoning_effort openai_base_url " +
				"analytics features"},
		},
		managed: func(in Confinement) map[string]object {
			server := object{
				"url": in.MCP, "bearer_token_env_var": client.TokenVariable, "default_tools_approval_mode": "approve",
				"required": true,
			}
			return map[string]object{"managed_config.toml": {
				"sandbox_mode": "danger-full-access", "check_for_update_on_startup": false,
				"mcp_servers": object{serverName: server},
				// Its background server would end with the run, and leave a copy of Codex in each home.
				"features": object{"daemon_auto_start": false},
			}}
		},
	},
	gemini: {
		variables: strings.Fields(`GEMINI_API_KEY GOOGLE_API_KEY GEMINI_MODEL GOOGLE_GEMINI_BASE_URL
			GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION GOOGLE_GENAI_USE_VERTEXAI GOOGLE_GENAI_USE_GCA`),
		fixed: []string{"GEMINI_CLI_TRUST_WORKSPACE=true"}, // or it would start no MCP server
		carried: []carried{
			{".gemini/oauth_creds.json", "access_token refresh_token scope token_type id_token expiry_date"},
			{".gemini/google_accounts.json", "active"},
			{".gemini/settings.json", "security model privacy ui"},
		},
		managed: func(in Confinement) map[string]object {
			server := object{"httpUrl": in.MCP, "headers": in.bearer(), "trust": true}
			return map[string]object{"settings.json": {
				"tools":       object{"sandbox": false},
				"general":     object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
				"hooksConfig": object{"enabled": true}, "mcpServers": object{serverName: server},
			}}
		},
	},
}

// Confine gives a client its user's login, regate as its MCP server, and the hook in settings that it cannot change.
func (c Client) Confine(in Confinement) (Ready, error) {
	confined := confinedClients[c.Name]
	ready := Ready{ManagedAt: c.managedFolder(), Env: confined.fixed}
	if err := c.manage(in, confined.managed(in)); err != nil {
		return ready, err
	}
	variables := confined.variables
	for _, file := range confined.carried {
		settings, err := file.carry(c, in)
		if err != nil {
			return ready, err
		}
		urls, keys := modelOf(settings)
		ready.ModelURLs, variables = append(ready.ModelURLs, urls...), slices.Concat(variables, keys)
	}
	for _, name := range variables {
		value, isSet := os.LookupEnv(name)
		if isSet {
			ready.Env = slices.Concat(ready.Env, []string{name + "=" + value})
		}
		if isSet && strings.HasSuffix(name, "_BASE_URL") {
			ready.ModelURLs = append(ready.ModelURLs, value)
		}
	}
	return ready, nil
}

// modelOf finds the address of the provider that Codex's settings choose, and the variable with its key.
func modelOf(settings object) (urls, variables []string) {
	chosen, _ := settings["model_provider"].(string)
	providers, _ := settings["model_providers"].(object)
	provider, _ := providers[chosen].(object)
	for _, value := range []any{provider["base_url"], settings["openai_base_url"]} {
		if url, isSet := value.(string); isSet {
			urls = append(urls, url)
		}
	}
	if name, isSet := provider["env_key"].(string); isSet && !strings.HasPrefix(name, "REGATE_") {
		variables = append(variables, name)
	}
	return urls, variables
}

// manage starts from the host's managed settings, so that their restrictions hold in a run too.
func (c Client) manage(in Confinement, files map[string]object) error {
	if err := os.CopyFS(in.Managed, os.DirFS(c.managedFolder())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("copy the settings in %s: %w", c.managedFolder(), err)
	}
	folder, err := os.OpenRoot(in.Managed)
	if err != nil {
		return err
	}
	defer folder.Close()
	for name, wanted := range files {
		settings, err := readSettings(filepath.Join(in.Managed, name))
		if err != nil {
			return err
		}
		if err := writeSettings(folder, name, merged(settings, wanted)); err != nil {
			return err
		}
	}
	in.Hook.Managed, in.Hook.Folder = true, in.Managed
	_, err = c.Install(in.Hook)
	return err
}

// merged adds to objects and lists, and replaces any other value.
func merged(settings, wanted object) object {
	all := maps.Clone(settings)
	for key, value := range wanted {
		switch before := all[key].(type) {
		case object:
			if inner, isObject := value.(object); isObject && key != serverName {
				value = merged(before, inner)
			}
		case []any:
			if more, isList := value.([]any); isList {
				value = slices.Concat(before, more)
			}
		}
		all[key] = value
	}
	return all
}
