package main

import (
	"fmt"
	"strings"

	"github.com/regate/regate/internal/call/redact"
)

const (
	// GitHub takes a comment of 65,536 characters.
	longestComment = 60_000
	longestSpan    = 2000
)

// comment is Markdown that is cut, between two lines, to the size of a pull request's comment.
type comment struct {
	text    strings.Builder
	leftOut int
}

func (c *comment) add(text string) {
	if c.leftOut > 0 || c.text.Len()+len(text) > longestComment {
		c.leftOut++
		return
	}
	c.text.WriteString(text + "\n")
}

func (c *comment) heading(text string) { c.add("\n" + text + "\n") }

func (c *comment) items(lines ...line) {
	for _, one := range lines {
		// A diff's own signs would start a further list.
		text := strings.TrimPrefix(one.text, "- ")
		if gained, isGain := strings.CutPrefix(text, "+ gains"); isGain {
			text = "**gains**" + gained
		}
		c.add(strings.Repeat("  ", one.depth) + "- " + text)
	}
}

func (c *comment) String() string {
	text := strings.TrimPrefix(c.text.String(), "\n")
	if c.leftOut > 0 {
		text += fmt.Sprintf("\n%d more lines are left out. `regate check --json` has everything.\n", c.leftOut)
	}
	return text
}

// codeSpan keeps users' text as text. No link, tag, mention or emphasis works in one, and no backtick ends it.
func codeSpan(text string) string {
	text, fence := plain(redact.Cut(text, longestSpan)), "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}
