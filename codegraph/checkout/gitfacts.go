package checkout

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// configAround reads the configuration of the checkout that holds a folder. It is nil if there is none.
func configAround(folder string) (search *configSearch, common string) {
	root := Root(folder)
	if root == "" {
		return nil, ""
	}
	own, common := claimedGitDirs(root)
	search, _ = searchConfig(readings{}, root, own, common) // git could not use the rest either
	return search, common
}

// RemoteHosts returns the hosts from which a folder's checkout, or a submodule of it, could be cloned.
func RemoteHosts(folder string) (hosts []string) {
	config, _ := configAround(folder)
	if config == nil {
		return nil
	}
	addresses := slices.Concat(
		config.values("remote", "url"), config.values("remote", "pushurl"), config.values("submodule", "url"))
	for _, address := range addresses {
		if login, _, isSCP := strings.Cut(address, ":"); isSCP && !strings.Contains(address, "://") {
			address = "ssh://" + login
		}
		if parsed, err := url.Parse(address); err == nil && parsed.Hostname() != "" {
			hosts = append(hosts, parsed.Hostname())
		}
	}
	return hosts
}

// ObeyedByGit returns the paths in a folder from which git on this host takes its configuration or its hooks.
// They need not exist.
func ObeyedByGit(folder string) (paths []string) {
	config, common := configAround(folder)
	if config == nil {
		return nil
	}
	hookFolders := []string{filepath.Join(common, "hooks")}
	for _, named := range config.values("core", "hooksPath") {
		hookFolders = append(hookFolders, config.expand(config.root, named))
	}
	places := slices.Concat(config.visited, hookFolders)
	for _, hooks := range hookFolders {
		entries, _ := os.ReadDir(hooks) // a missing folder has no links
		for _, entry := range entries {
			places = append(places, filepath.Join(hooks, entry.Name()))
		}
	}
	for _, place := range places {
		if place = resolved(place); holds(folder, place) && place != folder {
			paths = append(paths, pathFrom(folder, place))
		}
	}
	return paths
}
