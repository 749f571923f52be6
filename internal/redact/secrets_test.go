package redact

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
)

func TestEachFormatEndsItsStartWithAByteThatTheSearchStopsAt(t *testing.T) {
	for i, f := range formats {
		if begunIn(f.start)&(1<<i) == 0 {
			t.Errorf("%s is never found", f.start)
		}
	}
}

func TestASecretIsFoundHoweverItIsEscapedAndJSONStaysValid(t *testing.T) {
	quote := func(text string) string {
		encoded, _ := json.Marshal(text)
		return string(encoded)
	}
	for _, secret := range []string{`s3cr3t/"value"&<more>\`, "s3cr3t line\nnext é🙂", "s3cr3t.*"} {
		known := NewSecrets([]string{secret, "12345678", "short"})
		for _, text := range []string{secret, quote(secret), quote(quote(secret)), url.QueryEscape(secret), strings.ReplaceAll(quote(secret), "/", `\/`)} {
			clean, found := known.JSON([]byte(`{"n":12345678,"short":` + quote("a "+text+" z") + `}`))
			if !json.Valid(clean) || strings.Contains(string(clean), "s3cr3t") || !strings.HasPrefix(string(clean), `{"n":12345678,"short":"a `) || len(found) != 1 {
				t.Errorf("%q became %s, with %v", text, clean, found)
			}
		}
	}
}
