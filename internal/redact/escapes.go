package redact

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// The escapes of letters, digits and " +-/=_", which credentials are made of. .NET writes + so.
var needlessEscape = regexp.MustCompile(`^(?i:2[0bdf]|3[0-9d]|[46][1-9a-f]|[57][0-9a]|5f)`)

// plainlySpelled returns the same JSON without such escapes, or the text itself if it has none.
func plainlySpelled(text []byte) []byte {
	for rest, found := text, true; found; {
		_, rest, found = bytes.Cut(rest, []byte(`\u00`))
		if found && needlessEscape.Match(rest[:min(2, len(rest))]) {
			plain := jsontext.Value(text).Clone()
			_ = plain.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // what is not JSON stays as it is
			return plain
		}
	}
	return text
}
