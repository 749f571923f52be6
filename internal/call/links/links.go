// Package links remembers which server gave an agent a link to a resource that is in no catalog.
package links

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/jsonrpc"
)

const (
	linkType     = "resource_link"
	mostInResult = 1000
)

// In lists the URIs that a tool's or a prompt's result links.
func In(result jsontext.Value) (uris []string) {
	if !bytes.Contains(result, []byte(linkType)) { // few results have one, and decoding is slow
		return nil
	}
	type block struct {
		Type string `json:"type"`
		URI  string `json:"uri"`
	}
	var read struct {
		Content  []block `json:"content"`
		Messages []struct {
			Content block `json:"content"`
		} `json:"messages"`
	}
	_ = json.Unmarshal(result, &read, jsonrpc.Lenient) // a client could not follow a malformed link either
	for _, message := range read.Messages {
		read.Content = append(read.Content, message.Content)
	}
	for _, block := range read.Content {
		if block.Type == linkType && len(uris) < mostInResult {
			uris = append(uris, block.URI)
		}
	}
	return uris
}

// Store keeps a link until the end of the next day, in the database, so that any replica can serve it.
type Store struct {
	DB    *store.DB
	Vault secrets.Vault
}

func today() int64 { return time.Now().Unix() / int64(24*time.Hour/time.Second) }

// Rows sort by day, so that the expired ones are one range.
func dayRow(day int64) string { return fmt.Sprintf("link/%08d/", day) }

// An agent's rows of one day are a range too.
func agentRow(day int64, agentID string) string {
	return fmt.Sprintf("%s%x/", dayRow(day), sha256.Sum256([]byte(agentID)))
}

func row(day int64, actor identity.Actor, uri string) string {
	return fmt.Sprintf("%s%x", agentRow(day, actor.AgentID), sha256.Sum256([]byte(uri)))
}

// Forget ends the links that an agent was given.
func (s Store) Forget(tx *store.Tx, companyID, agentID string) (err error) {
	for _, day := range []int64{today(), today() - 1} {
		start := agentRow(day, agentID)
		err = errors.Join(err, s.Vault.DeleteRange(tx, companyID, start, start+"~"))
	}
	return err
}

// Remember notes that a connection linked some URIs to an agent.
func (s Store) Remember(actor identity.Actor, connectionID string, uris []string) error {
	return s.DB.Write(func(tx *store.Tx) error {
		for _, uri := range uris {
			if err := s.Vault.Put(tx, actor.CompanyID, row(today(), actor, uri), []byte(connectionID)); err != nil {
				return err
			}
		}
		return s.Vault.DeleteRange(tx, actor.CompanyID, dayRow(0), dayRow(today()-1))
	})
}

// LinkedBy returns the connection that last linked a URI to an agent, or "".
func (s Store) LinkedBy(ctx context.Context, actor identity.Actor, uri string) (string, error) {
	for _, day := range []int64{today(), today() - 1} {
		connectionID, err := s.Vault.Get(ctx, actor.CompanyID, row(day, actor, uri))
		if err != nil || connectionID != nil {
			return string(connectionID), err
		}
	}
	return "", nil
}
