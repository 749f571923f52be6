package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/gofrs/flock"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/server"
)

// Root is a path in the project's checkout.
func Root(parts ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(here), "..", ".."}, parts...)...)
}

// Routes is the whole API, so that a test of every route covers those added later.
func Routes() []server.Route { return server.Routes() }

// Binary is regate, with the race detector if the tests have it.
func Binary(t T) string {
	t.Helper()
	binary, err := built()
	Check(t, err)
	return binary
}

// Test packages share one file, which go build leaves alone while it is current.
var built = sync.OnceValues(func() (string, error) {
	binary, flags := Root(".tools", "build", "regate"), []string{"build", "-buildvcs=false"}
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		switch setting.Key {
		case "-race":
			binary, flags = binary+"-race", append(flags, "-race")
		case "-gcflags":
			flags = append(flags, "-gcflags="+setting.Value)
		}
	}
	// Listing the commands' sources makes go test's cache depend on them; it imports the rest.
	_, listErr := fs.Glob(os.DirFS(Root("cmd")), "*/*")
	lock := flock.New(binary + ".lock")
	if err := errors.Join(listErr, os.MkdirAll(filepath.Dir(binary), 0o755), lock.Lock()); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", append(flags, "-o", binary, "./cmd/regate")...)
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, nil
})

// Tool is a program in .tools/bin: opa or registry.
func Tool(t T, name string) string {
	t.Helper()
	return installed(t, Root(".tools", "bin", name))
}

// NodeModule is a path in the packages of test/package.json.
func NodeModule(t T, path string) string {
	t.Helper()
	return installed(t, Root("test", "node_modules", path))
}

// CodeGraph is the pinned release's launcher.
func CodeGraph(t T) string {
	t.Helper()
	found, err := codegraph.Find(config.Config{DataDir: Root(".tools")})
	if err != nil {
		t.Fatalf("CodeGraph is missing; run `make tools`")
	}
	return filepath.Join(found.Folder, "bin", "codegraph")
}

func installed(t T, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is missing; run `make tools`", path)
	}
	return path
}

// NodeTemplate runs a script, and lets it read Node's own files and the tests' packages.
func NodeTemplate(t T, script string, args ...string) Object {
	t.Helper()
	node, err := exec.LookPath("node")
	Check(t, err)
	node, err = filepath.EvalSymlinks(node)
	Check(t, err)
	readable := []string{filepath.Dir(filepath.Dir(node)), Root("test")}
	return Object{"command": node, "args": append([]string{script}, args...), "read": readable}
}
