// Package schemas embeds the JSON Schemas of the policy's input and data.
package schemas

import _ "embed"

// Custom describes the input of a bundle's custom rules.
//
//go:embed custom.json
var Custom []byte
