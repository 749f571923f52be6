package main

import (
	"context"
	"errors"
	"io/fs"

	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/datadir"
	"github.com/regate/regate/internal/secrets"
	"github.com/regate/regate/internal/store"
)

// database creates nothing, and never shows the URL, which may hold a password.
func (c *checks) database(ctx context.Context, settings config.Config) {
	folder := datadir.Folder(settings.DataDir)
	err := reading(ctx, settings, func(db *store.DB) error {
		kind := map[bool]string{true: "PostgreSQL", false: "SQLite"}[db.IsShared()]
		key, err := folder.SecretKey(db)
		if db.Answers() {
			c.add("database", fine, "%s answers", kind)
			if err == nil {
				_, err = secrets.Read(ctx, db, key)
			}
		} else {
			c.add("database", warning, "%s has no tables that regate can read; the service's first start creates them", kind)
			if err == nil {
				_, err = secrets.NewBox(key)
			}
		}
		if err != nil {
			c.add("secret key", problem, "%v", err)
		} else {
			c.add("secret key", fine, "it fits the database")
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) && !store.IsPostgres(settings.Database) {
		c.add("database", fine, "SQLite, created at the first start")
	} else if err != nil {
		c.add("database", problem, "%v; check the setting `database`", err)
	}
}
