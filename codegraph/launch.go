package codegraph

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/policies"
)

// How many queries one process runs at once.
const workers = 2

//go:embed hook.cjs
var hook []byte

// With no PATH and no GIT_DIR, CodeGraph finds no git to run.
var environment = []string{
	"PATH=/nonexistent", "GIT_DIR=/dev/null", "OPENSSL_CONF=/dev/null", "NO_COLOR=1", "LANG=C.UTF-8",
	"DO_NOT_TRACK=1", "CODEGRAPH_TELEMETRY=0", "CODEGRAPH_NO_UPDATE_CHECK=1", "CODEGRAPH_NO_DOWNLOAD=1",
	"CODEGRAPH_NO_DAEMON=1", "CODEGRAPH_NO_WATCHDOG=1",
	"CODEGRAPH_EXPLORE_DEDUP=0",                  // one caller's earlier answers would shorten another's
	"CODEGRAPH_CATCHUP_GATE_TIMEOUT_MS=0",        // never answer before catching up
	"CODEGRAPH_QUERY_BUSY_TIMEOUT_MS=2000000000", // "busy" comes back as a success; we keep the time
	"CODEGRAPH_QUERY_POOL_SIZE=" + strconv.Itoa(workers),
	"CODEGRAPH_MCP_TOOLS=" + strings.Join(policies.ToolNames, ","),
}

// CodeGraph sizes its workers by these, so that it fits into a container.
var memoryLimits = []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.current", "/sys/fs/cgroup/memory.stat"}

func (s *Service) hookFile() string {
	return filepath.Join(s.settings.DataDir, "codegraph", "hook.cjs")
}

// runtime keeps looking until CodeGraph is there, so installing it needs no restart.
func (s *Service) runtime(ctx context.Context) (_ Runtime, err error) {
	s.finding.Lock()
	defer s.finding.Unlock()
	if s.found.Folder != "" {
		return s.found, nil
	}
	s.found, err = Find(s.settings)
	if errors.Is(err, ErrMissing) && s.settings.AutoInstall {
		s.found, err = Install(ctx, s.settings)
	}
	if err != nil {
		return Runtime{}, refusal.New(refusal.CodeGraphUnavailable,
			"CodeGraph is not installed on regate's host; the operator can run `regate doctor --install`").Because(err)
	}
	return s.found, nil
}

// spec confines CodeGraph to its runtime and one view. Only the index is writable.
func (s *Service) spec(runtime Runtime, v *view, args ...string) (sandbox.Spec, error) {
	// A killed process leaves these, and its id may be another's by now.
	leftovers, _ := os.ReadDir(v.indexFolder())
	for _, entry := range leftovers {
		if ending := filepath.Ext(entry.Name()); ending == ".pid" || ending == ".lock" {
			_ = os.Remove(filepath.Join(v.indexFolder(), entry.Name()))
		}
	}
	scratch := v.scratchFolder()
	err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o700), os.MkdirAll(v.indexFolder(), 0o700))
	nodeArgs := []string{
		"--liftoff-only", "--disable-warning=ExperimentalWarning", "--require", s.hookFile(), runtime.script(),
	}
	return sandbox.Spec{
		Path:  runtime.node(),
		Args:  append(nodeArgs, args...),
		Dir:   v.filesFolder(),
		Env:   append([]string{"HOME=" + scratch, "TMPDIR=" + scratch}, environment...),
		Read:  append([]string{runtime.Folder, s.hookFile(), v.filesFolder()}, memoryLimits...),
		Write: []string{v.indexFolder(), scratch},
	}, err
}
