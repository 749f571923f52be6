package redact

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A shorter value turns up in ordinary text, which must not be mangled.
const shortestSecret = 6

// The names under which a plan reports what is not a format.
const (
	StoredSecret = "stored secret"
	NamedField   = "credential field"
)

var (
	mayBeEscaped   = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	credentialName = regexp.MustCompile(`(?i)^(x[-_]?)?((proxy[-_]?)?authorization|cookie|passw(or)?d|passphrase|credentials?|token|secret|` +
		`(access|refresh|auth|api|bearer|private|session)[-_]?token|(api|private|secret|access)[-_]?key|(client|api)[-_]?secret)$`)
)

// IsCredentialName reports whether a header, parameter or argument is unmistakably for a credential.
func IsCredentialName(name string) bool { return credentialName.MatchString(name) }

var credentialLike = regexp.MustCompile(`(?i)key|token|secret|pass|auth|sig|credential|cookie|session`)

// MayBeCredentialName errs the other way, for where hiding too much costs nothing.
func MayBeCredentialName(name string) bool { return credentialLike.MatchString(name) }

// Secrets removes known values, and the formats too. The zero value knows none.
type Secrets struct {
	// A probe is a part of a secret that needs no escape, so that clean text is only searched.
	probes [][]byte
	values *regexp.Regexp
}

// NewSecrets also knows each value as it looks in a URL, or in JSON that is itself inside a string.
func NewSecrets(values []string) (s Secrets) {
	var patterns []string
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b string) int { return len(b) - len(a) }) {
		if len(value) < shortestSecret {
			continue
		}
		patterns = append(patterns, mayBeEscaped.ReplaceAllStringFunc(value, spellings))
		runs := mayBeEscaped.Split(value, -1)
		s.probes = append(s.probes, []byte(slices.MaxFunc(runs, func(a, b string) int { return cmp.Compare(len(a), len(b)) })))
	}
	if patterns != nil {
		s.values = regexp.MustCompile(strings.Join(patterns, "|"))
	}
	return s
}

// spellings is the pattern of one character, however often it was escaped.
func spellings(character string) string {
	r, _ := utf8.DecodeRuneInString(character)
	short := map[rune]string{'\n': "|n", '\r': "|r", '\t': "|t", '\b': "|b", '\f': "|f", ' ': `|\+`}[r]
	var inJSON, inURL string
	for _, unit := range utf16.Encode([]rune{r}) {
		inJSON += fmt.Sprintf(`\\+u%04x`, unit)
	}
	for _, part := range []byte(character) {
		inURL += fmt.Sprintf("%%%02x", part)
	}
	return fmt.Sprintf(`(?:(?i:%s|%s)|\\*(?:\x{%x}%s))`, inJSON, inURL, r, short)
}

// IsEmpty reports whether only the formats would be found.
func (s Secrets) IsEmpty() bool { return s.values == nil }

// JSON returns valid JSON without the secrets and the formats, and the name of each that it found.
func (s Secrets) JSON(text []byte) (clean []byte, found []string) {
	clean = plainlySpelled(text)
	changed := false
	if slices.ContainsFunc(s.probes, func(probe []byte) bool { return bytes.Contains(clean, probe) }) {
		clean, changed = rewriteStrings(clean, func(_, value string) string { return s.values.ReplaceAllLiteralString(value, Mark) })
	}
	clean, found = withoutFormats(clean, true)
	if changed {
		found = append(found, StoredSecret)
	}
	if found == nil {
		return text, nil
	}
	return clean, found
}

// Text is JSON for a message.
func (s Secrets) Text(text string) string {
	if s.values != nil {
		text = s.values.ReplaceAllLiteralString(text, Mark)
	}
	clean, _ := withoutFormats([]byte(text), false)
	return string(clean)
}

var credentialWords = [][]byte{[]byte("auth"), []byte("cookie"), []byte("pass"), []byte("credential"), []byte("token"), []byte("secret"), []byte("key")}

// Arguments is JSON that also empties the fields that are named for a credential. It is for
// records only: in a result, such a field is as likely to be source code or documentation.
func (s Secrets) Arguments(text []byte) (clean []byte, found []string) {
	changed, lower := false, bytes.ToLower(text)
	if slices.ContainsFunc(credentialWords, func(word []byte) bool { return bytes.Contains(lower, word) }) {
		text, changed = rewriteStrings(text, func(name, value string) string {
			if IsCredentialName(name) {
				return Mark
			}
			return value
		})
	}
	clean, found = s.JSON(text)
	if changed {
		found = append(found, NamedField)
	}
	return clean, found
}

// rewriteStrings passes each string through change, a value with the key that it is under. All else keeps its bytes.
func rewriteStrings(text []byte, change func(name, value string) string) (rewritten []byte, changed bool) {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	copied, name := 0, ""
	for {
		start := int(in.InputOffset())
		token, err := in.ReadToken()
		if err != nil {
			break
		}
		under := name
		name = ""
		if token.Kind() != '"' {
			continue
		}
		value := token.String()
		if kind, length := in.StackIndex(in.StackDepth()); kind == '{' && length%2 == 1 {
			name = value
		}
		if next := change(under, value); next != value {
			rewritten = append(rewritten, text[copied:start+bytes.IndexByte(text[start:], '"')]...)
			rewritten, _ = jsontext.AppendQuote(rewritten, next)
			copied = int(in.InputOffset())
		}
	}
	if copied == 0 {
		return text, false
	}
	return append(rewritten, text[copied:]...), true
}
