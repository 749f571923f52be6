package jsonrpc_test

import (
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/regate/regate/internal/jsonrpc"
)

func TestCharsCountsCharacters(t *testing.T) {
	for seed := range 500 {
		text := rapid.StringN(0, 40, -1).Example(seed)
		if got := (jsonrpc.Result{Body: []byte(text)}).Chars(); got != utf8.RuneCountInString(text) {
			t.Errorf("%q has %d, want %d", text, got, utf8.RuneCountInString(text))
		}
	}
}
