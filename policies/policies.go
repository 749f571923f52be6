// Package policies embeds the built-in Rego policy.
package policies

import "embed"

// Files holds the rules and their tests under regate/, and the CodeGraph tool
// catalog under catalog/, laid out as in a bundle.
//
//go:embed regate catalog
var Files embed.FS

// Catalog is the eight CodeGraph tools, which the policy reads as data.catalog.
//
//go:embed catalog/data.json
var Catalog []byte
