package admin

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

const blankBraille = '\u2800'

// Unseen reports whether a reader would miss a character, or take it for a plain space, or whether it moves other text.
func Unseen(r rune) bool {
	ignorable := unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	return !unicode.IsPrint(r) || r == blankBraille || ignorable
}

// VisibleJSON is the same value with more of it escaped: JSON itself lets through characters that a terminal obeys.
func VisibleJSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r < ' ' || !Unseen(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// AsYAML writes a document for people to edit, with its keys in their order.
func AsYAML(document jsontext.Value) (string, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return "", err
	}
	var unflow func(*yaml.Node)
	unflow = func(node *yaml.Node) {
		if node.Kind != yaml.SequenceNode {
			node.Style = 0
		}
		for _, child := range node.Content {
			unflow(child)
		}
	}
	unflow(&root)
	var text strings.Builder
	out := yaml.NewEncoder(&text)
	out.SetIndent(2)
	err := out.Encode(&root)
	return text.String(), err
}
