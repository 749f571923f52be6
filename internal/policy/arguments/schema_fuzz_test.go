package arguments_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/regate/regate/internal/policy/arguments"
)

// Arguments that passed a schema pass it again untouched, and its defaults never change what was sent.
func FuzzSchemas(f *testing.F) {
	f.Add(`{"properties":{"a":{"type":"string"},"b":{"default":[1]}},"required":["c"]}`, `{"a":null,"c":1}`)
	f.Add(`{"$defs":{"n":{"properties":{"n":{"$ref":"#/$defs/n"},"d":{"default":{}}}}},"$ref":"#/$defs/n"}`, `{"n":{}}`)
	f.Add(`{"anyOf":[{"properties":{"e":{"items":{"properties":{"t":{"default":"x"}}}}}}]}`, `{"e":[{},{"t":null}]}`)
	f.Fuzz(func(t *testing.T, inputSchema, text string) {
		var sent, before map[string]any
		if !json.Valid([]byte(inputSchema)) || json.Unmarshal([]byte(text), &sent) != nil || sent == nil {
			return
		}
		schema := arguments.Compile([]byte(inputSchema))
		if problem, _ := schema.Check(sent); problem != "" {
			return
		}
		if problem, deletedNulls := schema.Check(sent); problem != "" || deletedNulls {
			t.Errorf("a second check of %v says %q, and deleted nulls: %v", sent, problem, deletedNulls)
		}
		checked, _ := json.Marshal(sent)
		_ = json.Unmarshal(checked, &before)
		if schema.WithDefaults(sent); !reflect.DeepEqual(sent, before) {
			t.Errorf("the defaults changed %v into %v", before, sent)
		}
	})
}
