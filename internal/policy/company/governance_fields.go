package company

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
)

// A record of a change lists this many fields at most.
const mostChangedFields = 50

// Fields flattens a document: each value as JSON, under the name that traces give it.
func (d *Governance) Fields() map[string]string {
	encoded, _ := json.Marshal(d) // it was decoded from JSON
	return FieldsOf(encoded)
}

// FieldsOf is Fields for any JSON object. Anything else has none.
func FieldsOf(encoded []byte) map[string]string {
	fields := map[string]string{}
	var tree map[string]any
	_ = json.Unmarshal(encoded, &tree)
	var flatten func(prefix string, object map[string]any)
	flatten = func(prefix string, object map[string]any) {
		for key, value := range object {
			if inner, ok := value.(map[string]any); ok && len(inner) > 0 {
				flatten(prefix+key+".", inner)
			} else {
				encoded, _ := json.Marshal(value, json.Deterministic(true))
				fields[prefix+key] = string(encoded)
			}
		}
	}
	flatten("", tree)
	return fields
}

// ChangedFields names the first of the fields that differ between two documents.
func ChangedFields(before, after *Governance) []string {
	fields := Differing(before.Fields(), after.Fields())
	return fields[:min(len(fields), mostChangedFields)]
}

// Differing names all the fields that differ, in order.
func Differing(before, after map[string]string) []string {
	changed := maps.Clone(before)
	maps.Copy(changed, after)
	maps.DeleteFunc(changed, func(field, _ string) bool { return before[field] == after[field] })
	return slices.Sorted(maps.Keys(changed))
}
