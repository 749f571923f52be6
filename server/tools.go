package server

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/admin"
	"github.com/regate/regate/internal/toolset"
)

type handler = func(*request) (any, error)

const tools = company + "/tools"

// connectionRoutes are those of applications, connections, their catalogs and their secrets.
func (s *server) connectionRoutes() []Route {
	const connection = "/api/tool-connections/:id"
	ofConnection := func(handle handler) handler { return owned(toolset.Connections, handle) }
	saveApplication := taking(func(r *request, patch admin.Patch) (any, error) {
		return s.Admin.SaveApplication(r.ctx, r.caller, r.company, r.param("id"), patch)
	})
	saveConnection := taking(func(r *request, patch admin.Patch) (any, error) {
		return s.Admin.SaveConnection(r.ctx, r.caller, r.company, r.param("id"), patch)
	})
	saveSecret := taking(func(r *request, body admin.SecretRequest) (any, error) {
		return s.Admin.SaveSecret(r.ctx, r.caller, r.company, r.param("id"), body)
	})
	return []Route{
		on(get, tools+"/applications", inspect, listing("applications", func(set *toolset.Set) any { return toolset.Oldest(set.Applications) })),
		on(post, tools+"/applications", administer, creating(saveApplication)),
		on(patch, "/api/tool-applications/:id", administer, owned(toolset.Applications, saveApplication)),

		on(get, tools+"/connections", inspect, func(r *request) (any, error) { return under("connections")(s.Admin.Connections(r.ctx, r.company)) }),
		on(post, tools+"/connections", administer, creating(saveConnection)),
		on(get, connection, inspect, ofConnection(func(r *request) (any, error) { return s.Admin.Connection(r.ctx, r.company, r.param("id")) })),
		on(patch, connection, administer, ofConnection(saveConnection)),
		on(remove, connection, administer, ofConnection(func(r *request) (any, error) {
			return s.Admin.ArchiveConnection(r.ctx, r.caller, r.company, r.param("id"))
		})),
		on(post, connection+"/health-check", administer, ofConnection(func(r *request) (any, error) {
			return under("connection")(s.Admin.CheckHealth(r.ctx, r.company, r.param("id")))
		})),
		on(get, connection+"/catalog", inspect, ofConnection(func(r *request) (any, error) { return s.Admin.Catalog(r.ctx, r.company, r.param("id")) })),
		on(post, connection+"/catalog/refresh", administer, ofConnection(func(r *request) (any, error) {
			return s.Admin.RefreshCatalog(r.ctx, r.caller, r.company, r.param("id"))
		})),
		on(post, connection+"/catalog/review", administer, ofConnection(taking(func(r *request, body admin.Review) (any, error) {
			return s.Admin.ReviewCatalog(r.ctx, r.caller, r.company, r.param("id"), body)
		}))),
		on(patch, "/api/tool-catalog-entries/:id", administer, owned(toolset.Entries, taking(func(r *request, body admin.Verdict) (any, error) {
			return s.Admin.JudgeEntry(r.ctx, r.caller, r.company, r.param("id"), body)
		}))),
		on(get, tools+"/stdio-templates", inspect, func(r *request) (any, error) { return under("templates")(s.Admin.Templates(r.ctx, r.company)) }),
		on(post, tools+"/mcp/import-json", administer, s.importing(false)),
		on(post, tools+"/mcp/import", administer, creating(s.importing(true))),

		on(get, company+"/secrets", inspect, listing("secrets", func(set *toolset.Set) any { return toolset.Oldest(set.Secrets) })),
		on(post, company+"/secrets", administer, creating(saveSecret)),
		on(post, "/api/secrets/:id/rotate", administer, owned(toolset.Secrets, saveSecret)),
		on(remove, "/api/secrets/:id", administer, owned(toolset.Secrets, func(r *request) (any, error) {
			return s.Admin.DeleteSecret(r.ctx, r.caller, r.company, r.param("id"))
		})),
	}
}

// runtimeRoutes are those of processes, the example, and the whole set-up as one document.
func (s *server) runtimeRoutes() []Route {
	stop := func(restart bool) handler {
		return func(r *request) (any, error) {
			return s.Admin.StopSlot(r.ctx, r.caller, r.company, r.param("id"), restart)
		}
	}
	return []Route{
		on(get, tools+"/runtime-health", inspect, func(r *request) (any, error) { return s.Admin.RuntimeHealth(r.ctx, r.company) }),
		on(get, tools+"/runtime-slots", inspect, func(r *request) (any, error) { return under("runtimeSlots")(s.Admin.Slots(r.ctx, r.company)) }),
		on(post, tools+"/runtime-slots/:id/stop", administer, stop(false)),
		on(post, tools+"/runtime-slots/:id/restart", administer, stop(true)),

		on(get, tools+"/examples", inspect, func(r *request) (any, error) {
			example, err := s.Admin.Example(r.ctx, r.company, admin.ExampleID)
			return under("examples")([]admin.Example{example}, err)
		}),
		on(post, tools+"/examples/:id/install", administer, func(r *request) (any, error) {
			return s.Admin.InstallExample(r.ctx, r.caller, r.company, r.param("id"))
		}),
		on(post, tools+"/examples/:id/smoke", administer, taking(func(r *request, body struct {
			AgentID string `json:"agentId"`
		},
		) (any, error) {
			return s.Admin.SmokeExample(r.ctx, r.caller, r.company, r.param("id"), body.AgentID)
		})),

		on(get, tools+"/document", inspect, listing("", func(set *toolset.Set) any { return set.Export() })),
		on(put, tools+"/document", administer, takingFile(toolset.Parse, func(r *request, document *toolset.Document) (any, error) {
			return s.Admin.ApplyTools(r.ctx, r.caller, r.company, document)
		})),
		on(post, tools+"/document/diff", inspect, takingFile(toolset.Parse, func(r *request, document *toolset.Document) (any, error) {
			return s.Admin.DiffTools(r.ctx, r.company, document)
		})),
	}
}

// owned finds the company of the object in the path. To anyone but the operator, only their own has any.
func owned(collection toolset.Collection, handle handler) handler {
	return func(r *request) (_ any, err error) {
		id := r.param("id")
		if collection == toolset.Profiles {
			id = cmp.Or(toolset.ProfileOf(id), id)
		}
		if r.company, err = r.server.Admin.Owner(r.ctx, r.caller, collection, id); err != nil {
			return nil, err
		}
		return handle(r)
	}
}

func creating(handle handler) handler {
	return func(r *request) (any, error) {
		r.status = http.StatusCreated
		return handle(r)
	}
}

// under wraps an answer in an object with one key.
func under(key string) func(any, error) (any, error) {
	return func(answer any, err error) (any, error) {
		if key == "" {
			return answer, err
		}
		return map[string]any{key: answer}, err
	}
}

func listing(key string, pick func(*toolset.Set) any) handler {
	return func(r *request) (any, error) {
		set, err := r.server.Admin.Tools(r.ctx, r.company)
		if err != nil {
			return nil, err
		}
		return under(key)(pick(set), nil)
	}
}

// ImportBody holds an mcp.json, as its text or as an object.
type ImportBody struct {
	MCPJSON jsontext.Value `json:"mcpJson"`
}

func (s *server) importing(create bool) handler {
	return taking(func(r *request, body ImportBody) (any, error) {
		file := string(body.MCPJSON)
		if kind := body.MCPJSON.Kind(); kind != '{' && (kind != '"' || json.Unmarshal(body.MCPJSON, &file) != nil) {
			return nil, invalid("mcpJson is required: the file's text, or the object that it holds")
		}
		return under("drafts")(s.Admin.Import(r.ctx, r.caller, r.company, []byte(file), create))
	})
}
