package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mattn/go-isatty"

	"github.com/regate/regate/internal/jsonrpc"
)

// plain escapes whatever a terminal would obey, or would not show.
func plain(text string) string { return escape(text, "") }

// plainLines is plain for text that is meant to have lines.
func plainLines(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

func escape(text, kept string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		if unicode.IsGraphic(r) || strings.ContainsRune(kept, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// say prints one line, with its values made plain.
func say(format string, values ...any) {
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = plain(text)
		}
	}
	fmt.Printf(format+"\n", values...)
}

func printJSON(value any) error {
	encoded, err := json.Marshal(value, jsonrpc.Lenient, json.Deterministic(true), jsontext.WithIndent("  "))
	if err == nil {
		_, err = fmt.Printf("%s\n", encoded)
	}
	return err
}

// show prints JSON if that was asked for, and otherwise calls forPeople.
func (a *app) show(value any, forPeople func()) error {
	if a.json {
		return printJSON(value)
	}
	forPeople()
	return nil
}

// table prints one row for each item, or the sentence for none.
func table[T any](items []T, none, headings string, row func(T) []any) {
	if len(items) == 0 {
		fmt.Println(none)
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(out, headings)
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cmp.Or(plain(cell(value)), "-"))
		}
		_, _ = fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	_ = out.Flush()
}

func cell(value any) string {
	switch value := value.(type) {
	case []string:
		return strings.Join(value, ", ")
	case time.Time:
		if value.IsZero() {
			return ""
		}
		return value.Local().Format(time.DateTime)
	default:
		return fmt.Sprint(value)
	}
}

func isTerminal(file *os.File) bool { return isatty.IsTerminal(file.Fd()) }

// progress is one line on stderr that is rewritten on a terminal, and otherwise printed when its phase changes.
type progress struct{ phase string }

const barWidth = 24

func (p *progress) update(phase string, percent int) {
	if isTerminal(os.Stderr) {
		filled := barWidth * min(max(percent, 0), 100) / 100
		fmt.Fprintf(os.Stderr, "\r\x1b[K[%s%s] %3d%% %s", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), percent, plain(phase))
	} else if phase != p.phase {
		fmt.Fprintln(os.Stderr, plain(phase))
	}
	p.phase = phase
}

func (p *progress) clear() {
	if isTerminal(os.Stderr) && p.phase != "" {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
