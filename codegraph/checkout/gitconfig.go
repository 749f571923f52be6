package checkout

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/regate/regate/internal/wire/strict"
)

// Git stops at the same depth. The count of files keeps a checkout from having us read without end.
const deepestInclude, mostConfigFiles = 10, 64

var (
	// configLine takes a line's section and its setting, either of which may be absent.
	configLine = regexp.MustCompile(`^\s*(?:\[([\w.-]+)(?:\s+"(?:[^"\\]|\\.)*")?\])?\s*(?:([\w-]+)\s*=(.*))?`)
	// configValue ends at a comment that is outside quotes.
	configValue    = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|\\.|[^"#;\\])*`)
	quoteOrEscaped = regexp.MustCompile(`"|\\(.)`)
	continuedLines = strings.NewReplacer("\\\r\n", "", "\\\n", "")
)

// configValues returns each value of one key in a git configuration, whatever the subsection.
// It passes over lines that it does not understand, where a strict parser would lose the whole file.
func configValues(config []byte, section, key string) (values []string) {
	text, _ := strict.Text(config)
	current := ""
	for line := range strings.Lines(continuedLines.Replace(string(text))) {
		parts := configLine.FindStringSubmatch(line)
		current = cmp.Or(parts[1], current)
		if strings.EqualFold(current, section) && strings.EqualFold(parts[2], key) {
			value := strings.TrimSpace(configValue.FindString(parts[3]))
			values = append(values, quoteOrEscaped.ReplaceAllString(value, "$1"))
		}
	}
	return values
}

// excludesFiles returns each core.excludesFile that is set for a checkout, at any level and under any condition.
func excludesFiles(r readings, root, own, common string) (files []string, err error) {
	search, err := searchConfig(r, root, own, common)
	if err != nil {
		return nil, err
	}
	standard := filepath.Join(search.configHome, "git", "ignore")
	if search.found == nil && filepath.IsAbs(standard) {
		if _, err := r.read(standard); !os.IsPermission(err) {
			return []string{standard}, nil
		}
	}
	return search.found, nil
}

type configSearch struct {
	readings               readings
	root, home, configHome string
	visited, found         []string
}

// searchConfig reads every file of a checkout's configuration.
func searchConfig(r readings, root, own, common string) (*configSearch, error) {
	home, _ := os.UserHomeDir() // without one, no path below is absolute
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	search := &configSearch{readings: r, root: root, home: home, configHome: configHome}
	for _, config := range []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
		filepath.Join(configHome, "git", "config"),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
	} {
		_ = search.visit(config, 0) // git too does without those that this user may not read
	}
	return search, cmp.Or(search.visit(common+"/config", 0), search.visit(own+"/config.worktree", 0))
}

// values has each value of one key, in any of the files.
func (s *configSearch) values(section, key string) (values []string) {
	for _, name := range s.visited {
		config, _ := s.readings.read(name) // the search has reported a failure
		values = append(values, configValues(config, section, key)...)
	}
	return values
}

func (s *configSearch) visit(name string, depth int) error {
	if !filepath.IsAbs(name) || slices.Contains(s.visited, name) {
		return nil
	}
	if depth > deepestInclude || len(s.visited)+len(s.found) > mostConfigFiles {
		return errTooManyFiles
	}
	s.visited = append(s.visited, name)
	config, err := s.readings.read(name)
	if err != nil {
		return err
	}
	for _, file := range configValues(config, "core", "excludesFile") {
		s.found = append(s.found, s.expand(s.root, file))
	}
	includes := slices.Concat(configValues(config, "include", "path"), configValues(config, "includeIf", "path"))
	for _, included := range includes {
		err = cmp.Or(err, s.visit(s.expand(filepath.Dir(name), included), depth+1))
	}
	return err
}

func (s *configSearch) expand(folder, name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return filepath.Join(s.home, rest)
	}
	return from(folder, name)
}

const largestGitConfig = 1 << 20

var originURL = regexp.MustCompile(`(?m)^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*(.+)$`)

// OriginName returns the last part of the URL that a checkout was cloned from, or "".
// The rest may hold a password or a host path.
func OriginName(root string) string {
	if !isRoot(root) {
		return ""
	}
	_, common := gitDirs(root)
	if common == "" {
		return ""
	}
	found := originURL.FindSubmatch(readRegular(filepath.Join(common, "config"), largestGitConfig))
	if found == nil {
		return ""
	}
	address := strings.Trim(string(found[1]), "\" \t\r")
	if strings.Contains(address, "://") {
		parsed, err := url.Parse(address)
		if err != nil {
			return ""
		}
		address = parsed.Path
	}
	address = strings.TrimRight(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git"), "/")
	return address[strings.LastIndexAny(address, "/:")+1:]
}
