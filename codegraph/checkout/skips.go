package checkout

import (
	"path"
	"strings"

	"github.com/regate/regate/internal/policy/pathrules"
)

// Skips returns a test of whether CodeGraph itself passes over a file in a copy, for lying in a folder that it skips.
// The patterns are its own, and the negations of the copy's top .gitignore bring a folder back.
func (s Site) Skips(patterns []string, rules *pathrules.Matcher) func(file string) bool {
	text := []byte(strings.Join(patterns, "\n") + "\n")
	if rules.Hides(ignoreName) == nil {
		text = append(text, negationsOf(readRegular(s.Folder+"/"+ignoreName, largestIgnoreFile))...)
	}
	skipped := parseIgnore([]byte(strings.ToLower(string(text))))
	known := map[string]bool{".": false}
	var isSkipped func(folder string) bool
	isSkipped = func(folder string) bool {
		if _, judged := known[folder]; !judged {
			ignored, _ := skipped.judge(folder, true)
			known[folder] = ignored || isSkipped(path.Dir(folder))
		}
		return known[folder]
	}
	return func(file string) bool { return isSkipped(path.Dir(strings.ToLower(file))) }
}
