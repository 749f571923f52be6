package engine

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/policies"
)

const (
	rememberedStandings = 20_000
	rememberedTools     = 40_000
	rememberedListed    = 500_000
	rememberedRulings   = 32 << 20 // in bytes, roughly
	// Agents come and go far faster than companies, and each leaves some 10 KB.
	forgetAfter = 2 * time.Minute
)

// Host is what the evaluations of all companies share: the instance's data, and the caches.
type Host struct {
	toolData, instance ast.Value

	serials   atomic.Uint64
	given     *otter.Cache[givenKey, *given]
	standings *otter.Cache[actorKey, *Standing]
	tools     *otter.Cache[toolKey, *ToolStanding]
	rulings   *otter.Cache[rulingKey, *ruling]
}

// NewHost converts the instance's data once.
func NewHost(instance Instance) (*Host, error) {
	toolData, toolErr := toValue(jsontext.Value(policies.ToolData))
	value, err := toValue(instance)
	return &Host{
		toolData: toolData, instance: value,
		given:     newCache[givenKey](rememberedListed, func(g *given) int { return 1 + len(g.Tools) }),
		standings: newCache[actorKey](rememberedStandings, (*Standing).weight),
		tools:     newCache[toolKey](rememberedTools, func(*ToolStanding) int { return 1 }),
		rulings:   newCache[rulingKey](rememberedRulings, func(r *ruling) int { return r.bytes }),
	}, errors.Join(toolErr, err)
}

func newCache[Key comparable, Value any](most uint64, weigh func(Value) int) *otter.Cache[Key, Value] {
	return otter.Must(&otter.Options[Key, Value]{
		MaximumWeight:    most,
		Weigher:          func(_ Key, value Value) uint32 { return uint32(weigh(value)) },
		ExpiryCalculator: otter.ExpiryAccessing[Key, Value](forgetAfter),
	})
}

// Evaluator asks one program about one company at one version.
type Evaluator struct {
	host    *Host
	program *Program
	company string
	serial  uint64 // it keeps this evaluator's answers apart in the caches
	data    func() (*snapshot, error)
}

// Evaluator calls own when it is first asked something. The result becomes data.companies[company].
func (h *Host) Evaluator(program *Program, company string, own func() any) *Evaluator {
	data := sync.OnceValues(func() (*snapshot, error) {
		value, err := toValue(own())
		if err != nil {
			return nil, err
		}
		companies := item("companies", ast.NewObject(item(company, value)))
		return &snapshot{ast.NewObject(item("catalog", h.toolData), item("instance", h.instance), companies)}, nil
	})
	return &Evaluator{host: h, program: program, company: company, serial: h.serials.Add(1), data: data}
}

// eval takes the answers of the rules that are known already, so that they are not evaluated again.
func (e *Evaluator) eval(
	rule string, input ast.Value, known topdown.VirtualCache, options ...rego.EvalOption,
) (*ast.Term, error) {
	data, err := e.data()
	if err != nil {
		return nil, err
	}
	return e.program.eval(rule, data, input, append(options, rego.EvalVirtualCache(known))...)
}

// ask is eval for the questions that are not asked on every call.
func ask[Answer any](e *Evaluator, rule string, input map[string]any) (Answer, error) {
	return askAs[Answer](e, identity.Actor{}, rule, input)
}

func askAs[Answer any](e *Evaluator, actor identity.Actor, rule string, input map[string]any) (Answer, error) {
	var answer Answer
	actor.CompanyID = e.company
	input["actor"] = actor
	value, err := toValue(input)
	if err != nil {
		return answer, err
	}
	term, err := e.eval(rule, value, topdown.NewVirtualCache())
	if err != nil {
		return answer, err
	}
	err = decode(term.Value, &answer)
	return answer, err
}

func decode(value ast.Value, into any) error { return json.Unmarshal(appendJSON(nil, value), into) }
