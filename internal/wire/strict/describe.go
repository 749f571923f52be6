package strict

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	longestQuote = 80
	fewChoices   = 10
)

// describe rewrites a decoder's error in the document's own terms.
func describe(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			key := Quote(syntax.JSONPointer.LastToken())
			return at(syntax.JSONPointer.Parent(), "duplicate key %s; keep one of the two", key)
		}
		return at(syntax.JSONPointer, "not valid JSON: %v", syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		key := semantic.JSONPointer.LastToken()
		return at(semantic.JSONPointer.Parent(), "unknown key %s%s", Quote(key), Suggest(key, Keys(semantic.GoType)))
	case semantic.Err != nil && strings.HasPrefix(semantic.Err.Error(), "must be"):
		return at(semantic.JSONPointer, "%v", semantic.Err) // a type that decodes itself
	default:
		return at(semantic.JSONPointer, "must be %s, not %s", wanted(semantic.GoType), found(semantic))
	}
}

func at(pointer jsontext.Pointer, format string, args ...any) error {
	if pointer == "" {
		return fmt.Errorf(format, args...)
	}
	field := strings.Join(slices.Collect(pointer.Tokens()), ".")
	return fmt.Errorf("%.200s: %s", field, fmt.Sprintf(format, args...))
}

// Quote shows a user's value in a message, escaped and cut short.
func Quote(value string) string {
	if len(value) > longestQuote {
		return fmt.Sprintf("%.*q…", longestQuote, value)
	}
	return fmt.Sprintf("%q", value)
}

// Suggest names the valid choice nearest to a mistyped one, in brackets. If none is near, it lists a few.
func Suggest(typed string, choices []string) string {
	if len(choices) == 0 || len(typed) > longestQuote {
		return ""
	}
	distances := make([]int, len(choices))
	for i, choice := range choices {
		distances[i] = levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(choice))
	}
	least := slices.Min(distances)
	nearest := choices[slices.Index(distances, least)]
	switch length := max(len(typed), len(nearest)); {
	case len(choices) <= fewChoices && least > length/2:
		return fmt.Sprintf(" (there are: %s)", strings.Join(choices, ", "))
	case least > length*2/3: // such a guess would only mislead
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", nearest)
}

// Keys lists the JSON keys of a struct type.
func Keys(of reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}

func wanted(goType reflect.Type) string {
	switch {
	case goType == nil:
		return "another kind of value"
	case goType.String() == "time.Time":
		return "a time such as 2030-01-31T09:00:00Z"
	}
	switch goType.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string (in quotes)"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

func found(err *json.SemanticError) string {
	if len(err.JSONValue) > 0 {
		return fmt.Sprintf("%.*s", longestQuote, err.JSONValue)
	}
	return kindNames[err.JSONKind]
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '{': "an object", '[': "a list",
}
