package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/refusal"
)

// Clients join a server's name to each tool's, within 64 characters.
const longestKey = 24

var unsafeInKey = regexp.MustCompile(`[^a-z0-9_]+`)

// bind gives dir a binding and an agent of the same name, unless it has them, and returns that name.
func bind(ctx context.Context, s session, dir string) (key string, err error) {
	document := company.Governance{Enabled: new(true)}
	header, err := s.Do(ctx, http.MethodGet, s.path("/governance"), nil, nil, &document)
	if err != nil && !client.Refused(err, refusal.NotFound) {
		return "", err
	}
	key, bound := keyFor(&document, dir)
	if bound {
		return key, nil
	}
	if document.Projects == nil {
		document.Projects = map[string]company.ProjectBinding{}
	}
	if document.Agents == nil {
		document.Agents = map[string]company.Override{}
	}
	if document.Projects[key].Path == "" {
		document.Projects[key] = company.ProjectBinding{ProjectKey: key, Path: dir}
	}
	document.Agents[key] = company.Override{ProjectKey: &key}
	if len(document.Projects) == 1 {
		document.DefaultProjectKey = &key
	}
	put := func() error {
		condition := http.Header{"If-Match": header["Etag"]}
		_, err := s.Do(ctx, http.MethodPut, s.path("/governance"), condition, document, nil)
		return err
	}
	if err := put(); !client.Refused(err, refusal.PathInvalid) || !admin.LacksRoot(err.Error()) {
		return key, err
	}
	restore, err := addRoot(ctx, s, dir)
	if err != nil {
		return "", err
	}
	if err := put(); err != nil {
		return "", errors.Join(err, restore())
	}
	say("Added %s to the company's roots. Only folders under those can be bound.", dir)
	return key, nil
}

func keyFor(document *company.Governance, dir string) (key string, bound bool) {
	for key, binding := range company.InOrder(document.Projects) {
		agent, named := document.Agents[key]
		worksElsewhere := named && (agent.ProjectKey == nil || *agent.ProjectKey != key)
		if binding.Path == dir && !worksElsewhere {
			return key, named
		}
	}
	base := unsafeInKey.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), longestKey)], "-"), "code")
	key = base
	for n := 2; document.Projects[key].Path != "" || slices.Contains(document.AgentIDs(), key); n++ {
		key = fmt.Sprintf("%s-%d", base, n)
	}
	return key, false
}

// agentToken gives each run the same token, which it keeps sealed under the operator's.
func agentToken(ctx context.Context, s session, folder datadir.Folder, agentID string) (string, error) {
	key := sha256.Sum256([]byte("regate up\x00" + s.Token))
	box, err := secrets.NewBox(base64.StdEncoding.EncodeToString(key[:]))
	if err != nil {
		return "", err
	}
	file := filepath.Join(string(folder), fmt.Sprintf("up-%.8x.sealed", sha256.Sum256([]byte(agentID))))
	kept, _ := os.ReadFile(file)
	sealed, _ := hex.DecodeString(strings.TrimSpace(string(kept)))
	if token, err := box.Open("", sealed); err == nil && s.As(string(token)).Get(ctx, "/api/identity", nil) == nil {
		return string(token), nil
	}
	issued, err := s.issueAgentToken(ctx, agentID)
	if err != nil {
		return "", err
	}
	return issued.Secret, datadir.WriteLine(file, hex.EncodeToString(box.Seal("", []byte(issued.Secret))))
}

func (s session) issueAgentToken(ctx context.Context, agentID string) (credentials.Issued, error) {
	request := credentials.TokenRequest{Role: identity.Agent, CompanyID: s.company, AgentID: agentID}
	var issued credentials.Issued
	err := s.Post(ctx, "/api/tokens", request, &issued)
	return issued, err
}
