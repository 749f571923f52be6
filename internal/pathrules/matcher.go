package pathrules

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// Hider is the rule that hides a file.
type Hider struct {
	Scope string `json:"scope"`
	Rule  string `json:"rule"`
	// Pattern is empty where the file is missing from an allow list.
	Pattern string `json:"pattern,omitempty"`
}

// Matcher judges slash-separated paths relative to one checkout.
type Matcher struct {
	allow   []allowList
	deny    []pattern
	anchors []string // outermost first; the last is "", the checkout itself
}

type allowList struct {
	List
	patterns []pattern
}

// Compile prepares rules for a checkout. Each anchor is the checkout's path
// from a binding that contains it: denials hold as seen from there too, so
// that neither a narrower binding nor a nested checkout sheds one.
func Compile(rules Rules, anchors []string) *Matcher {
	m := &Matcher{anchors: []string{""}}
	for _, anchor := range anchors {
		m.anchors = append(m.anchors, fold(anchor))
	}
	slices.SortFunc(m.anchors, func(a, b string) int { return len(b) - len(a) })
	for _, list := range rules.Allow {
		compiled := allowList{List: list}
		for _, text := range list.Patterns {
			compiled.patterns = append(compiled.patterns, allowance(text))
		}
		m.allow = append(m.allow, compiled)
	}
	for _, list := range rules.Deny {
		for _, text := range list.Patterns {
			m.deny = append(m.deny, denial(text, &list))
		}
	}
	return m
}

// Hides returns the rule that hides a file, or nil if it is visible.
func (m *Matcher) Hides(file string) *Hider {
	if hider := m.Denies(file); hider != nil {
		return hider
	}
	return m.unlisted(file, false)
}

// Denies returns the denial that covers a file or folder. "" is the checkout itself.
func (m *Matcher) Denies(name string) *Hider { return m.denied(name, pattern.covers) }

// Admits judges one entry of a folder that was itself admitted. It admits a
// folder if anything in it could be visible.
func (m *Matcher) Admits(name string, isFolder bool) bool {
	test := pattern.matches
	if !strings.Contains(name, "/") {
		test = pattern.covers // nobody has judged the folders above the checkout
	}
	return m.denied(name, test) == nil && m.unlisted(name, isFolder) == nil
}

func (m *Matcher) denied(name string, test func(pattern, string) bool) *Hider {
	name = fold(name)
	for i, anchor := range m.anchors {
		from := path.Clean(path.Join(anchor, name))
		for _, p := range m.deny {
			if (p.anchored || i == 0) && test(p, from) {
				return &Hider{Scope: p.list.Scope, Rule: p.list.Rule, Pattern: p.written}
			}
		}
	}
	return nil
}

func (m *Matcher) unlisted(name string, isFolder bool) *Hider {
	name = norm.NFC.String(name)
	for _, list := range m.allow {
		if !slices.ContainsFunc(list.patterns, func(p pattern) bool { return p.covers(name) || isFolder && p.reachesInto(name) }) {
			return &Hider{Scope: list.Scope, Rule: list.Rule}
		}
	}
	return nil
}

func (p pattern) reachesInto(folder string) bool {
	fixed, _ := doublestar.SplitPattern(p.text)
	return fixed == "." || strings.HasPrefix(fixed+"/", folder+"/") || strings.HasPrefix(folder+"/", fixed+"/")
}
