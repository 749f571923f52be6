package hooks

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/regate/regate/internal/wire/strict"
)

// carried is a file in a client's home, and those of its keys that a run gets. The other keys may hold the logins of
// other servers, or what was said in other conversations.
type carried struct{ file, keys string }

// carry returns the user's values of those keys. It writes them into the run's home unless the file there is newer,
// as it is once the client has renewed its login. Nothing is ever carried back.
func (c carried) carry(client Client, home string) (object, error) {
	source, err := c.usersFile(client)
	if err != nil {
		return nil, err
	}
	settings, err := readSettings(source)
	maps.DeleteFunc(settings, func(key string, _ any) bool { return !slices.Contains(strings.Fields(c.keys), key) })
	if err != nil || len(settings) == 0 {
		return nil, err
	}
	outside, err := os.Stat(source)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(home) // the last run may have left links there
	if err != nil {
		return nil, err
	}
	defer root.Close()
	kept := object{}
	if inside, err := root.Lstat(c.file); err == nil && inside.Mode().IsRegular() {
		if inside.ModTime().After(outside.ModTime()) {
			return settings, nil
		}
		text, _ := root.ReadFile(c.file) // what cannot be read is replaced
		kept, _ = parseSettings(c.file, text)
	}
	maps.Copy(kept, settings)
	return settings, writeSettings(root, c.file, kept)
}

// usersFile heeds the variable that moves a client's folder. That takes in the file that lies beside the usual one.
func (c carried) usersFile(client Client) (string, error) {
	folder, err := client.settingsFolder(Setup{})
	if home, _ := os.UserHomeDir(); folder == filepath.Join(home, "."+client.Name) {
		return filepath.Join(home, c.file), err
	}
	return filepath.Join(folder, filepath.Base(c.file)), err
}

// readSettings takes a file that does not exist for an empty one.
func readSettings(file string) (object, error) {
	text, err := strict.ReadText(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	settings, err := parseSettings(file, text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a client's settings: %w", file, err)
	}
	return settings, nil
}

func parseSettings(name string, text []byte) (settings object, err error) {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
	case filepath.Ext(name) == ".toml":
		err = toml.Unmarshal(text, &settings)
	default:
		if text, err = hujson.Standardize(append(text, '\n')); err == nil {
			err = json.Unmarshal(text, &settings, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		}
	}
	if settings == nil {
		settings = object{}
	}
	return settings, err
}

func writeSettings(root *os.Root, name string, settings object) error {
	text, err := json.Marshal(settings, json.Deterministic(true))
	if filepath.Ext(name) == ".toml" {
		text, err = toml.Marshal(settings)
	}
	if err != nil {
		return err
	}
	if info, err := root.Lstat(filepath.Dir(name)); err == nil && !info.IsDir() {
		_ = root.Remove(filepath.Dir(name)) // making the folder reports a failure
	}
	if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.RemoveAll(name)); err != nil {
		return err
	}
	return root.WriteFile(name, text, 0o600)
}
