package main

import (
	"fmt"
	"maps"
	"path/filepath"

	h "github.com/regate/regate/test/harness"
)

const customRule = `package regate.custom

deny contains "payroll is off limits" if contains(input.arguments.message, "payroll")
`

// usualSetup is a service's settings and environment: it has a custom rule, and trusts the echo server's certificate.
func usualSetup(r *run, more ...h.Config) (settings h.Config, env string) {
	work, rules := h.Dir(r), h.Write(r, h.Dir(r), h.Files{"rule.rego": customRule})
	key, archive := filepath.Join(work, "private.pem"), filepath.Join(work, "bundle.tar.gz")
	h.CLI(r, "bundle", "keygen", "--out", work).OK()
	h.CLI(r, "bundle", "build", "--key", key, "--revision", "1", "--out", archive, rules).OK()
	settings = h.Config{
		"allowedUpstreamNetworks": h.Loopback,
		"bundle":                  h.Object{"path": archive, "publicKey": filepath.Join(work, "public.pem")},
	}
	for _, keys := range more {
		maps.Copy(settings, keys)
	}
	return settings, trustEcho(r)
}

func startUsual(r *run, more ...h.Config) *h.Service {
	settings, env := usualSetup(r, more...)
	return h.Start(r, settings, env)
}

// governed sets up a company as users do, on a service with the usualSetup. It returns each caller's request,
// with a token of its own. Without an upstream's URL, more must name a stdio server.
func governed(s *h.Service, company string, e echo, upstream string, more ...h.Object) func(int) post {
	postOf := setUpCompany(s, company, e, upstream, more...)
	breakSchema(s, company).Refused(400, "invalid_arguments")
	return postOf
}

// setUpCompany is governed for any build of regate, including one that checks no schemas.
func setUpCompany(s *h.Service, company string, e echo, upstream string, more ...h.Object) func(int) post {
	s.Post(h.Company(company, "/secrets"), h.Object{"name": "key", "value": "a-stored-secret"}).OK()
	overHTTP := upstream != ""
	credential := h.Object{"secretName": "key", "key": "ECHO_TOKEN"}
	if overHTTP {
		credential = h.Object{"secretName": "key", "key": "Authorization", "prefix": "Bearer "}
	}
	s.Connection(company, "up", upstream, append(more, h.Object{"credentialRefs": []h.Object{credential}})...)
	s.Profile(company, "all", "company", "")
	isKey := h.Object{"arguments": h.Object{"fieldMatches": h.Object{"message": "^key-"}}}
	s.Policy(company, "no-keys", "block", h.Object{"conditions": isKey})
	budget := h.Object{"limit": 1_000_000, "windowSeconds": 3600, "keyBy": []string{"agent"}}
	s.Policy(company, "budget", "rate_limit", h.Object{"config": budget})
	s.Policy(company, "marks", "label", h.Object{"config": h.Object{"label": "has-echoed"}})
	checkRules(s, company)
	return func(i int) post {
		return e.call(*s.URL+"/mcp", s.Agent(company, fmt.Sprint("agent-", i)).Token, "up__echo", overHTTP)
	}
}

// checkRules has the policy and the custom rule each refuse a call, so that no figure is measured with one off.
func checkRules(s *h.Service, company string) {
	rogue := s.Agent(company, "rogue")
	rogue.Call("up__echo", h.Object{"message": "key-1"}).Refused(403, "deny_policy_block")
	rogue.Call("up__echo", h.Object{"message": "payroll"}).Refused(403, "custom_denied")
}

// breakSchema makes a call that only the tool's schema forbids.
func breakSchema(s *h.Service, company string) h.Response {
	return s.Agent(company, "rogue").Call("up__echo", h.Object{"message": "hello", "times": "many"})
}
