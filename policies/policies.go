// Package policies embeds the built-in Rego policy.
package policies

import (
	"embed"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Files holds the rules and their tests under regate/, and the CodeGraph tool
// catalog under catalog/, laid out as in a bundle.
//
//go:embed regate catalog
var Files embed.FS

// Catalog is the eight CodeGraph tools, which the policy reads as data.catalog.
//
//go:embed catalog/data.json
var Catalog []byte

// Tool is one entry of the catalog.
type Tool struct {
	Title       string         `json:"title"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"inputSchema"`
}

// Tools is the catalog, by name.
var Tools = func() (tools map[string]Tool) {
	if err := json.Unmarshal(Catalog, &tools); err != nil {
		panic(err)
	}
	return tools
}()

// ToolNames lists the catalog in order.
var ToolNames = slices.Sorted(maps.Keys(Tools))
