package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/regate/regate/internal/strict"
)

func fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }

// Schema is a tool's decoded JSON Schema.
type Schema = map[string]any

// SpelledAs finds a key, at any depth, that differs only in case from a property of the schema.
// A server that ignores case would read it as that property, where no policy did.
func (a Arguments) SpelledAs(schema Schema) Arguments {
	if a.object != nil && a.Problem == "" {
		a.Problem = speller{schema}.check("arguments", a.object.Value, []any{schema})
	}
	return a
}

type speller struct{ root Schema }

func (s speller) check(field string, value ast.Value, schemas []any) (problem string) {
	switch value := value.(type) {
	case *ast.Array:
		var items []any
		for _, schema := range s.expand(schemas) {
			items = append(items, schema["items"], schema["prefixItems"])
		}
		value.Until(func(element *ast.Term) bool {
			problem = s.check(field, element.Value, items)
			return problem != ""
		})
	case ast.Object:
		applying := s.expand(schemas)
		value.Until(func(key, member *ast.Term) bool {
			name, _ := key.Value.(ast.String)
			problem = s.checkMember(field, string(name), member.Value, applying)
			return problem != "" || applying == nil
		})
	}
	return problem
}

func (s speller) checkMember(field, name string, value ast.Value, schemas []Schema) string {
	var inner, others []any
	for _, schema := range schemas {
		properties, _ := schema["properties"].(Schema)
		if property, ok := properties[name]; ok {
			inner = append(inner, property)
		}
		others = append(others, schema["additionalProperties"])
	}
	if inner == nil {
		for _, schema := range schemas {
			properties, _ := schema["properties"].(Schema)
			for property := range properties {
				if strings.EqualFold(property, name) {
					return fmt.Sprintf("%.200s has the key %s, which differs only in case from %s; use that spelling", field, strict.Quote(name), strict.Quote(property))
				}
			}
		}
		inner = others
	}
	if ast.IsScalar(value) {
		return ""
	}
	return s.check(field+"."+name, value, inner)
}

// expand follows references and combinations to every schema that could apply.
func (s speller) expand(pending []any) (all []Schema) {
	var followed []string
	for pending = slices.Clone(pending); len(pending) > 0; pending = pending[1:] {
		switch next := pending[0].(type) {
		case []any:
			pending = append(pending, next...)
		case Schema:
			all = append(all, next)
			for _, key := range [...]string{"allOf", "anyOf", "oneOf", "then", "else"} {
				if inner := next[key]; inner != nil {
					pending = append(pending, inner)
				}
			}
			if ref, _ := next["$ref"].(string); strings.HasPrefix(ref, "#") && !slices.Contains(followed, ref) {
				followed, pending = append(followed, ref), append(pending, s.resolve(ref))
			}
		}
	}
	return all
}

func (s speller) resolve(ref string) any {
	var at any = s.root
	for token := range jsontext.Pointer(ref[1:]).Tokens() {
		object, _ := at.(Schema)
		at = object[token]
	}
	return at
}
