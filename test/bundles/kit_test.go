package bundles_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/regate/regate/bundles"
	h "github.com/regate/regate/test/harness"
)

// signer is a folder with a pair of keys.
type signer struct {
	t               *testing.T
	private, public string
}

func newSigner(t *testing.T) signer {
	t.Helper()
	dir := h.Dir(t)
	h.CLI(t, "bundle", "keygen", "--out", dir).OK()
	return signer{t, filepath.Join(dir, "private.pem"), filepath.Join(dir, "public.pem")}
}

// pack is `bundle build` in this process, and without the sources' tests.
func (k signer) pack(revision int, files h.Files) []byte {
	k.t.Helper()
	sources, err := bundles.ReadSources([]string{h.Write(k.t, h.Dir(k.t), files)}, 1<<30)
	h.Check(k.t, err)
	archive, err := sources.Pack(int64(revision), "", k.private)
	h.Check(k.t, err)
	return archive
}

// marked is a bundle whose one rule tells its revision to whoever searches for "revision".
func (k signer) marked(revision int) []byte {
	k.t.Helper()
	denial := fmt.Sprintf(`deny contains "revision %d" if input.arguments.query == "revision"`, revision)
	return k.pack(revision, rule(denial))
}

func rule(text string) h.Files {
	return h.Files{"rule.rego": "package regate.custom\n\n" + text + "\n"}
}

// build runs the command on a folder, and returns the bundle's file.
func (k signer) build(revision int, folder string, more ...string) (string, h.Result) {
	k.t.Helper()
	out := filepath.Join(h.Dir(k.t), "bundle.tar.gz")
	args := []string{
		"bundle", "build", "--json", "--key", k.private, "--revision", fmt.Sprint(revision), "--out", out, folder,
	}
	return out, h.CLI(k.t, append(args, more...)...)
}

// serve trusts the signer, and has the company acme.
func (k signer) serve(source h.Object) *h.Service {
	k.t.Helper()
	settings := h.Object{"publicKey": k.public, "poll": "50ms"}
	maps.Copy(settings, source)
	s := h.Start(k.t, h.Config{"autoIndex": true, "bundle": settings, "limits": h.Object{"maxBundleBytes": 1 << 20}})
	s.Bind("acme", h.Project(k.t, "acme"))
	return s
}

const bundleRoute = "/api/policy/bundle"

func status(s *h.Service) h.JSON { return s.Get("/api/policy/status").OK().JSON }

func decide(s *h.Service, query string) h.Response {
	question := h.Object{
		"companyId": "acme",
		"agentId":   "ada",
		"tool":      "codegraph_search",
		"arguments": h.Object{"query": query},
	}
	return s.Post("/api/decision", question).OK()
}

// serves waits for a marked bundle, and checks that it is what decides.
func serves(t *testing.T, s *h.Service, revision int) {
	t.Helper()
	isServed := func() bool { return status(s).Int("revision") >= revision }
	h.Eventually(t, fmt.Sprint("revision ", revision, " serves"), isServed)
	h.Equal(t, "the rule that decides", decide(s, "revision").Str("message"), fmt.Sprint("revision ", revision))
	s.Get("/readyz").OK()
}

// complains waits for an error in the status, and checks that it is in the log too.
func complains(t *testing.T, s *h.Service, about string) {
	t.Helper()
	reported := func() bool { return strings.Contains(status(s).Str("lastError"), about) }
	h.Eventually(t, "the status says "+about, reported)
	s.Await(about)
}

func unpack(t *testing.T, archive []byte) h.Files {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	h.Check(t, err)
	files, reader := h.Files{}, tar.NewReader(unzipped)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		h.Check(t, err)
		content, err := io.ReadAll(reader)
		h.Check(t, err)
		files[strings.TrimPrefix(header.Name, "/")] = string(content)
	}
}

func repack(t *testing.T, files h.Files) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		h.Check(t, writer.WriteHeader(&tar.Header{Name: "/" + name, Mode: 0o600, Size: int64(len(files[name]))}))
		_, err := io.WriteString(writer, files[name])
		h.Check(t, err)
	}
	h.Check(t, writer.Close())
	h.Check(t, zipped.Close())
	return archive.Bytes()
}

// replace changes a file at once, as a deployment would.
func replace(t *testing.T, file string, content []byte) {
	t.Helper()
	h.Check(t, os.WriteFile(file+".new", content, 0o600))
	h.Check(t, os.Rename(file+".new", file))
}
