package admin_test

import (
	"net/http"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestIfMatchKeepsAWriteFromUndoingAnotherOnEveryKindOfObject(t *testing.T) {
	t.Parallel()
	s := h.Start(t, h.Config{"allowedUpstreamNetworks": h.Loopback})
	acme := func(rest string) string { return h.Company("acme", rest) }
	connection := "/api/tool-connections/" + s.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read")).URL)
	application := s.Post(acme("/tools/applications"), h.Object{"name": "sales"}).OK().Str("id")
	secret := s.Post(acme("/secrets"), h.Object{"name": "key", "value": "the first value"}).OK().Str("id")
	entry := s.Get(connection + "/catalog").OK().Str("catalog.0.id")
	profile, policy := s.Profile("acme", "all", "company", ""), s.Policy("acme", "stop", "block", nil)
	described, hook := h.Object{"description": "new"}, h.Object{"url": "http://127.0.0.1/hook", "secretName": "key"}
	for _, edit := range []struct {
		read, method, write string
		body                h.Object
	}{
		{acme("/tools/policies"), http.MethodPatch, acme("/tools/policies/" + policy), described},
		{acme("/tools/profiles"), http.MethodPatch, "/api/tool-profiles/" + profile, described},
		{acme("/tools/applications"), http.MethodPatch, "/api/tool-applications/" + application, described},
		{connection, http.MethodPatch, connection, h.Object{"name": "sales"}},
		{connection + "/catalog", http.MethodPatch, "/api/tool-catalog-entries/" + entry, h.Object{"status": "active"}},
		{acme("/secrets"), http.MethodPost, "/api/secrets/" + secret + "/rotate", h.Object{"value": "another value"}},
		{acme("/settings"), http.MethodPut, acme("/settings"), h.Object{"autoIndex": true}},
		{acme("/secrets"), http.MethodPut, acme("/tools/webhook"), hook},
	} {
		reader := s.With("If-Match", s.Get(edit.read).OK().Header.Get("ETag"))
		s.Profile("acme", "unrelated-"+s.Get(edit.read).Header.Get("ETag"), "agent", "ada")
		reader.Do(edit.method, edit.write, edit.body).OK()
		before := s.Get(edit.read).Header.Get("ETag")
		reader.Do(edit.method, edit.write, edit.body).Refused(412, "precondition_failed", "operator changed the")
		s.With("If-Match", "soon").Do(edit.method, edit.write, edit.body).Refused(412, "precondition_failed")
		h.Equal(t, "the version after refusals", s.Get(edit.read).Header.Get("ETag"), before)
		s.Do(edit.method, edit.write, edit.body).OK()
	}

	document := s.Get(acme("/tools/document")).OK()
	s.Policy("acme", "added meanwhile", "block", nil)
	s.With("If-Match", document.Header.Get("ETag")).Put(acme("/tools/document"), document.Body).
		Refused(412, "precondition_failed", "changed the policy")
}

func TestTheRecordOfADeletedPolicySaysWhatItWas(t *testing.T) {
	t.Parallel()
	s := h.Start(t, nil)
	id := s.Policy("acme", "no payroll", "block", h.Object{"selectors": h.Object{"agentId": "ada"}})
	s.Delete(h.Company("acme", "/tools/policies/"+id)).OK()
	was := s.Audit("acme", "action", "tool_policy.deleted")[0].At("details.policy")
	h.Equal(t, "the record", []string{was.Str("name"), was.Str("selectors.agentId")}, []string{"no payroll", "ada"})
}
