//go:build cluster

package cluster

import (
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/regate/regate/internal/storage/secrets"
	h "github.com/regate/regate/test/harness"
)

const (
	actionRequests = "/api/tool-gateway/action-requests/"
	// Each agent may call the tool capped this often, ever.
	cappedAt = 5
)

var companies = []string{"acme", "globex"}

// world is two replicas on one database. Each company has a repository that holds its name, and the witness's tools.
type world struct {
	t        *testing.T
	postgres *h.Postgres
	witness  *witness
	replicas []*h.Service
	cables   []*cable
	// doors are the operator's clients of each replica. They keep their address through a restart.
	doors          []h.Client
	bridges, repos map[string]string
}

func newWorld(t *testing.T, postgres *h.Postgres, dataDisk string, settings h.Config) *world {
	t.Helper()
	w := &world{
		t:        t,
		postgres: postgres,
		witness:  startWitness(t),
		bridges:  map[string]string{},
		repos:    map[string]string{},
	}
	database, key := postgres.NewDatabase(), secrets.NewKey()
	for _, name := range []string{"a", "b"} {
		link := layCable(t, postgres.Address)
		config := h.Config{
			"listen":                  h.FreeAddress(t),
			"dataDir":                 filepath.Join(dataDisk, name),
			"database":                strings.Replace(database, postgres.Address, link.address, 1),
			"autoIndex":               true,
			"allowedUpstreamNetworks": h.Loopback,
			"approvalWaitSeconds":     0,
		}
		maps.Copy(config, settings)
		replica := h.Start(t, config, secrets.KeyVariable+"="+key,
			"REGATE_OPERATOR_TOKEN=the-operators-token-for-both-replicas")
		w.replicas = append(w.replicas, replica)
		w.cables = append(w.cables, link)
		w.doors = append(w.doors, h.Connect(t, *replica.URL, replica.Token))
	}
	for i, company := range companies {
		door := w.doors[i]
		w.repos[company] = h.Write(t, h.Dir(t), h.Files{company + ".go": h.Code(company)})
		h.Git(t, w.repos[company], "init")
		door.Bind(company, w.repos[company])
		door.Connection(company, "witness", "http://"+w.witness.address+"/mcp")
		door.Profile(company, "all", "company", "")
		door.Policy(company, "cap", "rate_limit", h.Object{
			"selectors": h.Object{"toolName": "capped"},
			"config":    h.Object{"limit": cappedAt, "windowSeconds": 86400, "keyBy": []string{"agent"}},
		})
		w.bridges[company] = door.Issue(company, "bridge").Token
	}
	return w
}

// post is for other goroutines. A request that got no answer has status 0.
func (w *world) post(door h.Client, path string, body any) h.Response {
	answer, err := door.Try(w.t.Context(), http.MethodPost, path, body)
	if err != nil {
		answer.Status = 0
	}
	return answer
}

func (w *world) call(replica int, company, agent, tool string, arguments h.Object, approval ...string) h.Response {
	return w.post(w.doors[replica].As(w.bridges[company]), h.CallRoute, h.Object{
		"agentId":                 agent,
		"tool":                    tool,
		"parameters":              arguments,
		"approvedActionRequestId": strings.Join(approval, ""),
	})
}

func (w *world) isReady(replica int) bool {
	answer, err := w.doors[replica].Try(w.t.Context(), http.MethodGet, "/readyz", nil)
	return err == nil && answer.Status == http.StatusOK
}

func mark(text string) h.Object { return h.Object{"mark": text} }

func withStatus(answers []h.Response, status int) (count int) {
	for _, answer := range answers {
		if answer.Status == status {
			count++
		}
	}
	return count
}

func (w *world) checkChains() {
	w.t.Helper()
	reports := w.doors[0].Get("/api/tool-gateway/audit/verify").OK().List("")
	h.Equal(w.t, "every company has a chain", len(reports) >= len(companies), true)
	for _, report := range reports {
		h.Equal(w.t, "what is wrong with the chain of "+report.Str("companyId"), report.Str("problem"), "")
	}
}
