// Package harness drives the built binary from outside, as its users do.
//
//	s := harness.Start(t, harness.Config{"autoIndex": true})
//	s.Bind("acme", harness.Repo(t, harness.Files{"main.go": "package main\nfunc Parse() {}\n"}))
//	text := s.Agent("acme", "ada").Ask("codegraph_search", harness.Object{"query": "Parse"})
//
// It needs the tools that `make tools` installs, and fails without them.
package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Patience bounds every wait. It is long because nothing is timed against it.
const Patience = 2 * time.Minute

// T is the part of testing.T that property tests and benchmarks have too.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Check stops the test at an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal reports a difference.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// SameSet is Equal without regard to order.
func SameSet(t T, what string, got, want []string) {
	t.Helper()
	Equal(t, what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// Contains reports each part that the text lacks.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

// Lacks reports each part that the text holds.
func Lacks(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q must not be in:\n%.3000s", part, text)
		}
	}
}

// Eventually waits until something holds.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Dir makes a folder, with no symlink in its path, that lasts as long as the test.
func Dir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "regate-test-")
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	Check(t, err)
	return dir
}

// Encode leaves text and bytes as they are, and writes anything else as JSON.
func Encode(value any) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		return []byte(value)
	case []byte:
		return value
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
