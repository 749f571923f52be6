package bundles

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
)

// TrialCommand is the hidden command under `regate policy` that runs ServeTrial.
const TrialCommand = "trial"

const (
	longestTrial = 2 * time.Minute
	mostTrials   = 4
)

// The two processes exchange these as JSON: a start and its answer, and then questions and theirs.
type (
	trialStart struct {
		Archive             []byte
		CompanyID           string
		MaxBytes, TimeoutMs int64
	}
	trialOpened struct {
		Problem, RulesDigest string
		Reads                [][]string
		Documents            company.Bundled
	}
	trialQuestion struct {
		Set   string
		Input jsontext.Value
	}
	trialAnswer struct {
		Problem string
		Members jsontext.Value `json:",omitzero"`
	}
)

// Trial is an unsigned bundle, as one company may try it.
type Trial struct {
	// Release has the bundle's rules, and the documents that serve today.
	Release *tenants.Release
	// Documents are the bundle's for that company. Nobody has checked that it may bind their folders.
	Documents company.Bundled
}

// Try lends work a bundle that nobody has vouched for. Its rules are read and run in a process of their own, which
// holds no data of the service, and which ends before it can take the service's memory or time.
func (k *Keeper) Try(
	ctx context.Context, archive []byte, companyID string, work func(context.Context, Trial) error,
) error {
	if !k.trials.begin(companyID) {
		return refusal.New(refusal.RateLimited, "unsigned rules are being replayed already: each company can have "+
			"one such replay at a time, and the service %d; try again shortly", mostTrials).After(5 * time.Second)
	}
	defer k.trials.end(companyID)
	ctx, cancel := context.WithTimeoutCause(ctx, longestTrial, refusal.New(refusal.Timeout,
		"a replay of unsigned rules may take %v; narrow it with --since, --agent or --tool", longestTrial))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	child, err := startTrial(ctx, fail)
	if err != nil {
		return err
	}
	defer child.stop()
	trial, err := k.openTrial(ctx, child, archive, companyID)
	if err == nil {
		err = work(ctx, trial)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (k *Keeper) openTrial(ctx context.Context, child *trialProcess, archive []byte, companyID string) (Trial, error) {
	start := trialStart{archive, companyID, k.limits.MaxBundleBytes, k.limits.PolicyTimeout.Duration().Milliseconds()}
	var opened trialOpened
	if err := child.exchange(start, &opened); err != nil {
		return Trial{}, err
	}
	if opened.Problem != "" {
		return Trial{}, invalid("%s", opened.Problem)
	}
	// The process holds each evaluation to the policy's time, which waiting for one's turn must not use up.
	program, err := engine.CompileAsking(ctx, child.ask, opened.Reads, longestTrial)
	release := *k.tenants.Release()
	release.Program, release.RulesDigest, release.Awaited = program, opened.RulesDigest, false
	return Trial{&release, opened.Documents}, err
}

// trialProcess answers one question at a time.
type trialProcess struct {
	mu        sync.Mutex
	questions *jsontext.Encoder
	answers   *jsontext.Decoder
	fail      context.CancelCauseFunc
	// stop ends the process, and returns its exit status.
	stop func() int
}

func startTrial(ctx context.Context, fail context.CancelCauseFunc) (*trialProcess, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, program, "policy", TrialCommand)
	command.Env, command.Dir = []string{"GOMAXPROCS=2"}, "/" // one for the rules, and one for their guard
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := cmp.Or(inErr, outErr, command.Start()); err != nil {
		return nil, err
	}
	stop := sync.OnceValue(func() int {
		_ = command.Process.Kill() // it may have ended
		_ = command.Wait()         // its status says why
		return command.ProcessState.ExitCode()
	})
	lenient := jsontext.AllowInvalidUTF8(true)
	return &trialProcess{
		questions: jsontext.NewEncoder(in, lenient), answers: jsontext.NewDecoder(out, lenient), fail: fail, stop: stop,
	}, nil
}

func (p *trialProcess) ask(set string, input jsontext.Value) (jsontext.Value, error) {
	var answer trialAnswer
	if err := p.exchange(trialQuestion{set, input}, &answer); err != nil {
		return nil, err
	}
	if answer.Problem != "" {
		return nil, errors.New(answer.Problem)
	}
	return answer.Members, nil
}

// exchange fails the whole trial if the process has ended.
func (p *trialProcess) exchange(question, answer any) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := json.MarshalEncode(p.questions, question)
	if err == nil {
		err = json.UnmarshalDecode(p.answers, answer)
	}
	if err == nil {
		return nil
	}
	switch p.stop() {
	case exitOutOfMemory:
		err = invalid("the rules were stopped, because they took more than %d MB of memory", trialMemory>>20)
	case exitOutOfTime:
		err = invalid("the rules were stopped, because they took too long to compile, "+
			"or ran %v past limits.policyTimeoutMs", longestOverrun)
	default:
		const message = "the process that ran the rules ended, perhaps for lack of memory"
		err = refusal.New(refusal.InvalidBundle, message).Because(err)
	}
	p.fail(err)
	return err
}

// trials are the companies that have one running.
type trials struct {
	mu      sync.Mutex
	running []string
}

func (t *trials) begin(companyID string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.running) == mostTrials || slices.Contains(t.running, companyID) {
		return false
	}
	t.running = append(t.running, companyID)
	return true
}

func (t *trials) end(companyID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(id string) bool { return id == companyID })
}
