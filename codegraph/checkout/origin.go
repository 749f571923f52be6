package checkout

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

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
