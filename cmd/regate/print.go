package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mattn/go-isatty"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/wire/jsonrpc"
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
		if !admin.Unseen(r) || strings.ContainsRune(kept, r) {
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
	if err != nil {
		return err
	}
	_, err = fmt.Println(admin.VisibleJSON(encoded))
	return err
}

// output is the form that answers are printed in.
type output struct{ json bool }

// show prints JSON if that was asked for, and otherwise calls forPeople.
func (o output) show(value any, forPeople func()) error {
	if o.json {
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
		_, _ = fmt.Fprintln(out, joinCells(row(item), "\t"))
	}
	_ = out.Flush()
}

// asTable returns a function that prints its items as a table.
func asTable[T any](none, headings string, row func(T) []any) func([]T) {
	return func(items []T) { table(items, none, headings, row) }
}

func joinCells(row []any, separator string) string {
	cells := make([]string, len(row))
	for i, value := range row {
		cells[i] = cmp.Or(plain(cell(value)), "-")
	}
	return strings.Join(cells, separator)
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

func printYAML(document jsontext.Value) error {
	text, err := admin.AsYAML(document)
	fmt.Print(text)
	return err
}
