package hooks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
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

// carry returns the user's values of those keys. It writes them into the run's home whenever they have changed.
// Otherwise the home keeps its own, such as a login that the client has renewed. Nothing is ever carried back.
func (c carried) carry(client Client, in Confinement) (object, error) {
	settings, err := c.usersSettings(client)
	if err := errors.Join(err, os.MkdirAll(in.Carried, 0o700)); err != nil {
		return nil, err
	}
	home, err := os.OpenRoot(in.Home) // the last run may have left links there
	if err != nil {
		return nil, err
	}
	defer home.Close()
	memory, err := os.OpenRoot(in.Carried)
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	last, _ := settingsIn(memory, c.file)
	kept, isThere := settingsIn(home, c.file)
	if reflect.DeepEqual(last, settings) && (isThere || len(settings) == 0) {
		return settings, nil
	}
	maps.DeleteFunc(kept, func(key string, _ any) bool { return last[key] != nil })
	maps.Copy(kept, settings)
	if len(kept) > 0 {
		err = writeSettings(home, c.file, kept)
	} else if isThere { // a client would take an empty file for a login
		err = home.Remove(c.file)
	}
	if err != nil {
		return nil, err
	}
	return settings, writeSettings(memory, c.file, settings)
}

// settingsIn takes what cannot be read for no file, so that it is replaced.
func settingsIn(folder *os.Root, name string) (settings object, isThere bool) {
	if info, err := folder.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return object{}, false
	}
	text, readErr := folder.ReadFile(name)
	settings, err := parseSettings(name, text)
	return settings, readErr == nil && err == nil
}

func (c carried) usersSettings(client Client) (object, error) {
	source, err := c.usersFile(client)
	if err != nil {
		return nil, err
	}
	settings, err := readSettings(source)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(settings, func(key string, _ any) bool { return !slices.Contains(strings.Fields(c.keys), key) })
	if signIn := signIns[c.file]; signIn != nil {
		settings = signIn(settings)
	}
	return settings, nil
}

// signIns do what a client's sign-in screen would with an exported key, unless its user has chosen a login.
var signIns = map[string]func(object) object{
	".codex/auth.json": func(login object) object {
		if key := cmp.Or(os.Getenv("CODEX_API_KEY"), os.Getenv("OPENAI_API_KEY")); key != "" && len(login) == 0 {
			return object{"auth_mode": "apikey", "OPENAI_API_KEY": key}
		}
		return login
	},
	".gemini/settings.json": func(settings object) object {
		if os.Getenv("GEMINI_API_KEY") == "" {
			return settings
		}
		return merged(object{"security": object{"auth": object{"selectedType": "gemini-api-key"}}}, settings)
	},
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
