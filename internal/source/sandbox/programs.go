package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// PathsOfProgram lists what an installed program needs that SystemPaths may lack.
func PathsOfProgram(program string) []string {
	paths := PathsOfFolder(filepath.Dir(program))
	target, err := filepath.EvalSymlinks(program)
	if before, _, isPackaged := strings.Cut(target, "/node_modules/"); isPackaged {
		target = before + "/node_modules"
	}
	if err == nil {
		paths = append(paths, target)
	}
	return paths
}

// PathsOfFolder lists a folder of programs, and what lies beside it for them. It leaves out the rest of its parent,
// which may be ~/.local or ~/.cargo.
func PathsOfFolder(folder string) []string {
	parent, paths := filepath.Dir(folder), []string{folder}
	switch filepath.Base(folder) {
	case "bin":
		for _, name := range []string{"lib", "lib64", "libexec", "include"} {
			paths = append(paths, filepath.Join(parent, name))
		}
		if filepath.Base(parent) == ".cargo" {
			paths = append(paths, filepath.Join(filepath.Dir(parent), ".rustup"))
		}
		if _, err := os.Stat(filepath.Join(parent, "pkg", "tool")); err == nil { // Go's own folder
			paths = []string{parent}
		}
	case "shims": // of pyenv, rbenv, asdf or mise
		paths = []string{parent}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
