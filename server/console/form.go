package console

import (
	"cmp"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/regate/regate/internal/wire/strict"
)

const minuteLayout = "2006-01-02T15:04"

// formReader converts typed values, and keeps the first mistake.
type formReader struct {
	*visit
	err error
}

func (f *formReader) refuse(name, wanted string) {
	f.err = cmp.Or(f.err, invalid("%s is %s; use %s", inputKind(name), strict.Quote(f.Get(name)), wanted))
}

// number is nil for an empty field.
func (f *formReader) number(name string) *int {
	if f.Get(name) == "" {
		return nil
	}
	number, err := strconv.Atoi(f.Get(name))
	if err != nil {
		f.refuse(name, "a whole number")
	}
	return &number
}

func (f *formReader) count(name string) int { return *cmp.Or(f.number(name), new(0)) }

func (f *formReader) time(name string) time.Time {
	for _, layout := range []string{minuteLayout, "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.Parse(layout, f.Get(name)); err == nil {
			return at
		}
	}
	if f.Get(name) != "" {
		f.refuse(name, "a time such as 2030-01-31T09:00")
	}
	return time.Time{}
}

// end is time for the end of a span, which takes in all of the minute or the second that was typed.
func (f *formReader) end(name string) time.Time {
	at, unit := f.time(name), time.Second
	if at.IsZero() {
		return at
	} else if len(f.Get(name)) == len(minuteLayout) {
		unit = time.Minute
	}
	return at.Add(unit - 1)
}

// list reads names between commas. One that holds a comma is in quotes, as joinList writes it.
func (f *formReader) list(name string) (names []string) {
	reader := csv.NewReader(strings.NewReader(f.Get(name)))
	reader.TrimLeadingSpace = true
	typed, err := reader.Read()
	if err != nil && f.Get(name) != "" {
		f.refuse(name, "names with commas between them, and double quotes around one that holds a comma or a quote")
	}
	for _, one := range typed {
		names = append(names, strings.TrimSpace(one))
	}
	return names
}

func joinList(names []string) string {
	names = slices.Clone(names)
	for i, name := range names {
		if strings.ContainsAny(name, `,"`) {
			names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
	}
	return strings.Join(names, ", ")
}

// document is a text area's JSON or YAML, within the limits that the REST API has.
func (v *visit) document(name string) ([]byte, error) {
	limits := v.Limits
	text := []byte(strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n"))
	if int64(len(text)) > limits.MaxDocumentBytes {
		return nil, v.tooLarge()
	} else if strict.DeeperThan(text, limits.MaxJSONDepth) {
		return nil, invalid("%s nests deeper than limits.maxJsonDepth (%d)", name, limits.MaxJSONDepth)
	}
	return text, nil
}

// discard keeps only the error of an operation whose answer the next page shows anyway.
func discard[T any](_ T, err error) error { return err }
