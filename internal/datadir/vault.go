package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/regate/regate/internal/secrets"
	"github.com/regate/regate/internal/store"
)

// KeyFile is where a generated secret key is kept.
func (f Folder) KeyFile() string { return filepath.Join(string(f), "secret.key") }

// OpenVault takes the key from the environment or the folder. It generates one only while nothing is sealed.
func (f Folder) OpenVault(ctx context.Context, db store.Reader) (vault secrets.Vault, err error) {
	key := os.Getenv(secrets.KeyVariable)
	if key == "" {
		key, err = readLine(f.KeyFile())
	}
	if errors.Is(err, fs.ErrNotExist) {
		if empty, err := secrets.IsEmpty(ctx, db); err != nil || !empty {
			return vault, errors.Join(err, fmt.Errorf("secrets are stored, but their key is missing; restore %s, or set %s", f.KeyFile(), secrets.KeyVariable))
		}
		key = secrets.NewKey()
		err = WriteLine(f.KeyFile(), key)
	}
	if err != nil {
		return vault, err
	}
	if vault.Box, err = secrets.NewBox(key); err != nil {
		return vault, err
	}
	vault.DB = db
	return vault, vault.CheckKey(ctx)
}
