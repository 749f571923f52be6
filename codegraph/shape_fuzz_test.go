package codegraph

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/regate/regate/internal/wire/jsonrpc"
)

// A cut answer says so and keeps to its room, and a file that an answer shows is found for the record.
func FuzzShapes(f *testing.F) {
	f.Add("**Found:** `a` (src/a.ts:12)\n12\timport './b.ts'\n", "src/my file (1).tsx", uint16(20))
	f.Add(strings.Repeat("é😀", 100), "app/[id]/page.test.js", uint16(120))
	f.Add(strings.Repeat("a word\t", 40), "a.go", uint16(124)) // the cut blanks half a word
	ordinaryFile := regexp.MustCompile("^[^`\t\n]{0,200}\\.[a-z0-9]{1,9}$")
	f.Fuzz(func(t *testing.T, text, file string, room uint16) {
		text = strings.ToValidUTF8(text, "")
		cut := clamp(text, int(room), int(room))
		at := strings.LastIndex(cut, "\n\n[truncated")
		switch fits := utf8.RuneCountInString(text) <= int(room); {
		case fits && cut != text:
			t.Errorf("what fits became %q", cut)
		case !fits && (at < 0 || !strings.HasPrefix(text, strings.TrimRight(cut[:at], " ")) ||
			!utf8.ValidString(cut) || at > 0 && utf8.RuneCountInString(cut) > int(room)):
			t.Errorf("cut to %q", cut)
		}

		answer, _ := json.Marshal(map[string]any{"content": []map[string]string{{"type": "text", "text": cut}}})
		var noted struct{ Content []struct{ Text string } }
		err := json.Unmarshal(jsonrpc.WithNote(answer, text), &noted)
		if err != nil || len(noted.Content) != 2 || noted.Content[0].Text != cut || noted.Content[1].Text != text {
			t.Errorf("with a note it is %q, %v", noted, err)
		}

		if !ordinaryFile.MatchString(file) {
			return
		}
		for _, form := range []string{"**`%s`** — x", "- name (function) - %s:12", "**%s:**", "name (%s:3)", "%s"} {
			if line := fmt.Sprintf(form, file); !slices.Contains(pathsIn(text+"\n"+line), file) {
				t.Errorf("%q does not name the file", line)
			}
		}
		if found := pathsIn("12\timport " + file + "\n"); found != nil {
			t.Errorf("a line of source names %q", found)
		}
	})
}
