package pathrules

import (
	"cmp"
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

// IsBuiltIn reports whether the rule is one of the secret patterns, which nobody has set.
func (h *Hider) IsBuiltIn() bool { return h != nil && h.Scope == builtInScope }

// Place says where a checkout lies, so that its files are judged alike however a call names it.
// Each entry is the checkout's path from some folder, and "" is the checkout itself.
type Place struct {
	// Anchors are from the folders at which denials start. A denial holds if it does from any of them.
	Anchors []string
	// Within are from the folders at which allow lists start. A file must be listed from each of them.
	Within []string
}

// Matcher judges slash-separated paths relative to one checkout.
type Matcher struct {
	allow []allowList
	deny  []pattern
	// exempt has the exceptions of the one list that can have any.
	exempt  []pattern
	anchors []string
	// outermost are the anchors that no other ends in. An unanchored denial needs only these.
	outermost  []string
	listedFrom []string
}

type allowList struct {
	List
	patterns []pattern
}

// Compile prepares rules for a checkout. Without a place, the rules start at the checkout itself.
func Compile(rules Rules, place *Place) *Matcher {
	if place == nil {
		place = &Place{Anchors: []string{""}, Within: []string{""}}
	}
	m := &Matcher{listedFrom: place.Within}
	for _, anchor := range place.Anchors {
		m.anchors = append(m.anchors, fold(anchor))
	}
	for _, anchor := range m.anchors {
		isLonger := func(other string) bool {
			return other != "" && anchor == "" || strings.HasSuffix(other, "/"+anchor)
		}
		if !slices.ContainsFunc(m.anchors, isLonger) {
			m.outermost = append(m.outermost, anchor)
		}
	}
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
		for _, text := range list.Except {
			m.exempt = append(m.exempt, allowance(text))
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
func (m *Matcher) Denies(name string) *Hider { return m.denied(name, false, pattern.covers) }

// HidesFolder returns the rule that hides all of a folder, or nil if anything in it could be visible.
func (m *Matcher) HidesFolder(name string) *Hider {
	return cmp.Or(m.denied(name, true, pattern.covers), m.unlisted(name, true))
}

// HidesCheckout reports whether a denial covers the checkout, or an allow list stops short of it.
func (m *Matcher) HidesCheckout() bool { return m.HidesFolder("") != nil }

// Admits judges one entry of a folder that was itself admitted. It admits a
// folder if anything in it could be visible.
func (m *Matcher) Admits(name string, isFolder bool) bool {
	test := pattern.matches
	// Nobody has judged the folders above the checkout, and a folder may have been admitted for one exempt file.
	if !strings.Contains(name, "/") || m.exempt != nil {
		test = pattern.covers
	}
	return m.denied(name, isFolder, test) == nil && m.unlisted(name, isFolder) == nil
}

// isExempt needs an exception to hold from each place where allow lists start.
func (m *Matcher) isExempt(name string, isFolder bool) bool {
	for _, within := range m.listedFrom {
		from := norm.NFC.String(path.Join(within, name))
		holds := func(p pattern) bool { return from != "" && (p.covers(from) || isFolder && p.reachesInto(from)) }
		if !slices.ContainsFunc(m.exempt, holds) {
			return false
		}
	}
	return true
}

func (m *Matcher) denied(name string, isFolder bool, test func(pattern, string) bool) *Hider {
	isExempt := m.exempt != nil && m.isExempt(name, isFolder)
	name = fold(name)
	for _, anchor := range m.anchors {
		from, isOutermost := path.Clean(path.Join(anchor, name)), slices.Contains(m.outermost, anchor)
		for _, p := range m.deny {
			if (p.anchored || isOutermost) && (!isExempt || len(p.list.Except) == 0) && test(p, from) {
				return &Hider{Scope: p.list.Scope, Rule: p.list.Rule, Pattern: p.written}
			}
		}
	}
	return nil
}

func (m *Matcher) unlisted(name string, isFolder bool) *Hider {
	for _, within := range m.listedFrom {
		from := norm.NFC.String(path.Join(within, name))
		if from == "" {
			continue // the lists start here
		}
		listed := func(p pattern) bool { return p.covers(from) || isFolder && p.reachesInto(from) }
		for _, list := range m.allow {
			if !slices.ContainsFunc(list.patterns, listed) {
				return &Hider{Scope: list.Scope, Rule: list.Rule}
			}
		}
	}
	return nil
}

// reachesInto reports whether the pattern could match something in a folder.
func (p pattern) reachesInto(folder string) bool {
	parts := strings.Split(p.text, "/")
	for i, name := range strings.Split(folder, "/") {
		switch {
		case i == len(parts):
			return false
		case strings.Contains(parts[i], "**") || strings.ContainsAny(parts[i], "{["): // these can span folders
			return true
		case !doublestar.MatchUnvalidated(parts[i], name):
			return false
		}
	}
	return true
}
