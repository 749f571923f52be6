// Package secrets keeps values encrypted at rest.
package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/regate/regate/internal/store"
)

// KeyVariable holds the key: 32 bytes, in base64.
const KeyVariable = "REGATE_SECRET_KEY"

const keyBytes = 32

// NewKey returns a fresh key.
func NewKey() string {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // it never fails
	return base64.StdEncoding.EncodeToString(key)
}

// Box seals values, each to its place: one that is moved to another row does not open.
type Box struct{ aead cipher.AEAD }

// NewBox takes a key as KeyVariable holds it.
func NewBox(encoded string) (*Box, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || len(key) != keyBytes {
		return nil, fmt.Errorf("the secret key must be %d bytes in base64; make one with `openssl rand -base64 32`, and set %s", keyBytes, KeyVariable)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Box{aead}, err
}

// Seal encrypts and signs a value.
func (b *Box) Seal(place string, value []byte) []byte {
	return b.aead.Seal(nil, nil, value, []byte(place))
}

// Open fails if the key, the place or a single bit differs.
func (b *Box) Open(place string, sealed []byte) ([]byte, error) {
	value, err := b.aead.Open(nil, nil, sealed, []byte(place))
	if err != nil {
		return nil, errors.New("a stored value does not open: it was altered, or sealed with another key")
	}
	return value, nil
}

// Vault is the table of sealed values: secrets, and the arguments that await approval.
type Vault struct {
	Box *Box
	DB  store.Reader
}

type row struct {
	company, id string
	sealed      []byte
}

func rows(where string) store.Query[row] {
	return store.Query[row]{SQL: "SELECT company, id, sealed FROM sealed " + where, Columns: func(r *row) []any { return []any{&r.company, &r.id, &r.sealed} }}
}

func (r row) place() string { return r.company + "/" + r.id }

// IsEmpty reports whether nothing is stored, so that any key will do.
func IsEmpty(ctx context.Context, db store.Reader) (bool, error) {
	_, found, err := rows("LIMIT 1").First(ctx, db)
	return !found, err
}

// CheckKey refuses a key other than the one that the stored values have.
func (v Vault) CheckKey(ctx context.Context) error {
	one, found, err := rows("LIMIT 1").First(ctx, v.DB)
	if !found {
		return err
	}
	if _, err := v.Box.Open(one.place(), one.sealed); err != nil {
		return fmt.Errorf("the secret key is not the one that the stored secrets were encrypted with; set %s to that one", KeyVariable)
	}
	return nil
}

// Put stores or replaces a value.
func (v Vault) Put(tx *store.Tx, company, id string, value []byte) error {
	return tx.Exec("INSERT INTO sealed (company, id, sealed) VALUES ($1, $2, $3) ON CONFLICT (company, id) DO UPDATE SET sealed = $3",
		company, id, v.Box.Seal(row{company: company, id: id}.place(), value))
}

// Delete removes a value.
func (v Vault) Delete(tx *store.Tx, company, id string) error {
	return tx.Exec("DELETE FROM sealed WHERE company = $1 AND id = $2", company, id)
}

// Get returns nil for a value that is not stored.
func (v Vault) Get(ctx context.Context, company, id string) ([]byte, error) {
	one, found, err := rows("WHERE company = $1 AND id = $2").First(ctx, v.DB, company, id)
	if !found {
		return nil, err
	}
	return v.Box.Open(one.place(), one.sealed)
}
