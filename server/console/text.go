package console

import (
	"cmp"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/manage/admin"
)

// templates has each page, joined with the layout and the parts that pages share.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"show": show, "indent": indent, "when": when, "relative": relative, "words": words, "tone": tone,
		"sentence": sentence, "count": count, "duration": duration, "join": strings.Join, "abridge": abridge,
		"author": author, "mostShown": func() int { return shownChanges }, "scope": scopeTitle, "cut": cut,
		"short": func(tool string) string { return strings.TrimPrefix(tool, "codegraph_") },
	}).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/changes.html"))
	pages := map[string]*template.Template{}
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	for _, name := range names {
		page := template.Must(shared.Clone()).Option("missingkey=zero")
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(page.ParseFS(files, name))
	}
	return pages
})

// show escapes a text, and puts its code point in the place of each character that a reader would not see.
func show(text string) template.HTML {
	var out strings.Builder
	for {
		at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && admin.Unseen(r) })
		if at < 0 {
			return template.HTML(out.String() + template.HTMLEscapeString(text))
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		fmt.Fprintf(&out, `%s<mark class="unseen">%U</mark>`, template.HTMLEscapeString(text[:at]), r)
		text = text[at+size:]
	}
}

// indent changes only the space between a value's parts.
func indent(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Indent(jsontext.WithIndent("  ")) // what cannot be indented stays as it is
	return string(value)
}

func when(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	if at = at.UTC(); at.Year() != time.Now().UTC().Year() {
		return at.Format("2 Jan 2006 15:04:05")
	}
	return at.Format("2 Jan 15:04:05")
}

func relative(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	var text string
	switch span := time.Since(at).Abs(); {
	case span < time.Minute:
		text = fmt.Sprintf("%.0f s", span.Seconds())
	case span < 2*time.Hour:
		text = fmt.Sprintf("%.0f min", span.Minutes())
	case span < 48*time.Hour:
		text = fmt.Sprintf("%.0f hours", span.Hours())
	default:
		text = fmt.Sprintf("%.0f days", span.Hours()/24)
	}
	if at.After(time.Now()) {
		return "in " + text
	}
	return text + " ago"
}

func duration(milliseconds float64) string {
	switch {
	case milliseconds == 0:
		return "–"
	case milliseconds < 10:
		return fmt.Sprintf("%.1f ms", milliseconds)
	case milliseconds < 1000:
		return fmt.Sprintf("%.0f ms", milliseconds)
	}
	return fmt.Sprintf("%.1f s", milliseconds/1000)
}

func count(number int) string { return humanize.Comma(int64(number)) }

// abridge names the first of a list. The empty name stands for all that no document names.
func abridge(names []string) string {
	const most = 12
	var shown []string
	for _, name := range atMost(most, names) {
		shown = append(shown, cmp.Or(name, "any that is not named"))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %s more", count(len(names)-most)))
	}
	return strings.Join(shown, ", ")
}

func cut(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most, text)
}

// author drops the token's id from "role name (id)".
func author(full string) string {
	if at := strings.LastIndex(full, " ("); at > 0 {
		return full[:at]
	}
	return full
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if word, _, _ := strings.Cut(text, " "); size == 0 || strings.ContainsAny(word, "_.:") {
		return text // it starts with a name
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

var wording = map[string]string{
	"allow":            "allowed",
	"deny":             "denied",
	"require_approval": "needs approval",
	"defer_runtime":    "deferred",
	"ok":               "healthy",
	"run.files_held":   "workspace filled",
}

// words is a code as people say it.
func words(code any) string {
	text := fmt.Sprint(code)
	return cmp.Or(wording[text], strings.NewReplacer("tool_gateway.", "", "_", " ", ".", " ").Replace(text))
}

var tones = map[string]string{
	"good": " allow allowed success ready active healthy ok running idle approved executed read include ",
	"bad": " deny denied block failure failed timeout critical error rejected " +
		"destructive path_invalid exclude unreachable missing_secret suspended ",
	"warn": " require_approval rate_limited rate_limit defer_runtime pending quarantined warning " +
		"write indexing starting not_indexed degraded files_hidden ",
}

// tone is the class that colours a state.
func tone(state any) string {
	for name, states := range tones {
		if strings.Contains(states, fmt.Sprintf(" %v ", state)) {
			return name
		}
	}
	return "plain"
}

func scopeTitle(scope string) string {
	titles := map[string]string{
		"instance_defaults": "Instance", "project_binding": "Binding", "paperclip_project": "Project",
		"custom": "Custom rule",
	}
	kind, name, _ := strings.Cut(scope, ":")
	return strings.TrimSpace(cmp.Or(titles[kind], sentence(kind)) + " " + name)
}
