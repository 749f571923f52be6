package mcptool_test

import (
	stdjson "encoding/json"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/mcptool"
)

// A mended definition is strict JSON, keeps its name, and needs no more mending.
func FuzzDefinitions(f *testing.F) {
	f.Add([]byte(`{"name":"a","title":7,"annotations":{"readOnlyHint":"yes"},"icons":[{"src":1}]}`))
	f.Add([]byte(`{"name":"a","name":"b\ud800","inputSchema":{"type":["object","null"],"properties":{"p":false}}}`))
	f.Add([]byte(`{"name":"a","inputSchema":[],"outputSchema":{"type":"array","items":{"pattern":"(?=a)"}}}`))
	f.Fuzz(func(t *testing.T, definition []byte) {
		if !stdjson.Valid(definition) || definition[0] != '{' || definition[len(definition)-1] != '}' {
			return // it would not have been read from a server's list
		}
		wellFormed := mcptool.WellFormed(definition)
		mended := mcptool.Mend(wellFormed)
		for _, each := range []jsontext.Value{mended, mcptool.ForOlderClient(mended)} {
			if !each.IsValid() || string(jsonrpc.Member(each, "name")) != string(jsonrpc.Member(wellFormed, "name")) {
				t.Fatalf("%s became %s", definition, each)
			}
		}
		if again := mcptool.Mend(mended); mcptool.Defect(mended) == "" && string(again) != string(mended) {
			t.Errorf("%s is mended again, to %s", mended, again)
		}
	})
}
