package engine

import (
	"cmp"
	"reflect"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/arguments"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/pathrules"
)

// Input is the facts of one call. It holds verdicts on paths, and none of the host's own.
type Input struct {
	Actor     identity.Actor `json:"actor"`
	Tool      Tool           `json:"tool,omitzero"`
	Arguments Arguments      `json:"-"`
	// SchemaProblem is why the arguments do not fit another server's schema.
	SchemaProblem string `json:"-"`
	// WithDefaults is given where the tool's schema adds to the arguments.
	WithDefaults Arguments `json:"-"`
	// Fields has each field that the tool's policies name.
	Fields        map[string]arguments.Field `json:"-"`
	Now           time.Time                  `json:"now"`
	Repository    *Repository                `json:"repository,omitzero"`
	Labels        []Label                    `json:"labels,omitempty"`
	Circumstances `json:",inline"`
}

// Circumstances are the facts that few calls have.
type Circumstances struct {
	// Method is MCP's, for a call that only completes an argument or subscribes to a resource.
	Method        string `json:"method,omitempty"`
	ArgumentsHash string `json:"argumentsHash,omitempty"`
	MetaHash      string `json:"metaHash,omitempty"`
	MissingSecret string `json:"missingSecret,omitempty"`
	// Exhausted is the seconds until each policy's full window has room.
	Exhausted map[string]int64 `json:"exhausted,omitempty"`
	Approval  *Approval        `json:"approval,omitzero"`
	Runtime   *Runtime         `json:"runtime,omitzero"`
	Files     []File           `json:"files,omitempty"`
	Checkout  *Checkout        `json:"checkout,omitzero"`
	// TouchedPatterns are those in its policies' conditions.paths that match one of Files, or a file in Checkout.
	TouchedPatterns []string `json:"touchedPatterns,omitempty"`
	// Hosts are those that the call would reach, each in its one spelling.
	Hosts []string `json:"hosts,omitempty"`
	// ReachProblem is why the hosts or the files that the call names cannot be judged.
	ReachProblem string `json:"reachProblem,omitempty"`
	// Unbound means that the client which would run the call works outside the company's bindings.
	Unbound bool `json:"unbound,omitzero"`
	Run     *Run `json:"run,omitzero"`
}

// Run is what is known of the confined run that a call starts, or belongs to.
type Run struct {
	Client string `json:"client,omitempty"`
	// RemoteHosts are set if the company's own rules hide a file of the run's checkout.
	RemoteHosts []string `json:"remoteHosts,omitempty"`
	// Guarded are the folders that it asks to read, and that overlap a binding or the data folder.
	Guarded []string `json:"guarded,omitempty"`
	// ObeyedByGit are the paths in its checkout that hold git's configuration or hooks.
	ObeyedByGit []string `json:"obeyedByGit,omitempty"`
}

// File is a file or a folder that a call touches.
type File struct {
	// Path is from the top of the binding, with links resolved. Outside the company's bindings it is as it was given.
	Binding string             `json:"binding,omitempty"`
	Path    string             `json:"path"`
	Access  company.FileAccess `json:"access"`
	// Found is file or folder, or empty where nothing is yet.
	Found string `json:"found,omitempty"`
	// Outside is data_folder or other_company, for a path that is in one of those or holds one.
	Outside      string           `json:"outside,omitempty"`
	HiddenBy     *pathrules.Hider `json:"hiddenBy,omitzero"`
	UnwritableBy *pathrules.Hider `json:"unwritableBy,omitzero"`
	Obstacle     `json:",inline"`
	// AnyFile is for a call that could return any file of the binding's remote. It is then also told whether the
	// company's own rules hide one.
	AnyFile    bool `json:"anyFile,omitzero"`
	HidesFiles bool `json:"hidesFiles,omitzero"`
	// ClearFolders are some of the folders in it that have no obstacle.
	ClearFolders []string `json:"clearFolders,omitempty"`
}

// The values of File.Found.
const (
	FoundFile   = "file"
	FoundFolder = "folder"
)

// Obstacle is what a call would reach below a folder.
type Obstacle struct {
	HoldsHiddenBy *pathrules.Hider `json:"holdsHiddenBy,omitzero"`
	// ReachesHistory is set only for an actor from whom the company's own rules hide something.
	ReachesHistory bool `json:"reachesHistory,omitzero"`
	Unchecked      bool `json:"unchecked,omitzero"`
}

func (in *Input) hasCircumstances() bool { return !reflect.ValueOf(&in.Circumstances).Elem().IsZero() }

// Approval is the action request that a call names or matches. Without one, it counts the agent's pending ones.
type Approval struct {
	ID            string    `json:"id,omitempty"`
	Status        string    `json:"status,omitempty"`
	ExpiresAt     time.Time `json:"expiresAt,omitzero"`
	SameAgent     bool      `json:"sameAgent,omitzero"`
	SameTool      bool      `json:"sameTool,omitzero"`
	SameArguments bool      `json:"sameArguments,omitzero"`
	OtherProject  bool      `json:"otherProject,omitzero"`
	OtherMeta     bool      `json:"otherMeta,omitzero"`
	Pending       int       `json:"pending,omitzero"`
	Votes         []Voter   `json:"votes,omitempty"`
	// RejectedBefore is about an earlier request for the same call.
	RejectedBefore bool `json:"rejectedBefore,omitzero"`
	// Note is that of this request's rejection, or else of the earlier one's.
	Note string `json:"note,omitempty"`
}

// Runtime is why a stdio server cannot be given a process now.
type Runtime struct {
	State             string `json:"state"`
	RetryAfterSeconds int64  `json:"retryAfterSeconds"`
}

// Tool is the tool that a call names.
type Tool struct {
	Name string `json:"name"`
	// ListedName is set for another server's tool, whose own name is Name.
	ListedName string `json:"listedName,omitempty"`
	// Kind is empty for a tool that exists.
	Kind       company.Kind `json:"kind,omitempty"`
	Ambiguous  bool         `json:"ambiguous,omitzero"`
	Risk       company.Risk `json:"risk,omitempty"`
	Connection string       `json:"connection,omitempty"`
}

// IsAgents reports whether it is one of a client's own. Another server's connection may have the same key.
func (t Tool) IsAgents() bool { return t.Connection == company.Agent && t.ListedName == "" }

// Repository is what Go found in the bound folder.
type Repository struct {
	Problem    string   `json:"problem,omitempty"`
	Moved      bool     `json:"moved,omitzero"`
	Unknown    bool     `json:"unknown,omitzero"`
	Candidates []string `json:"candidates,omitempty"`
	Key        string   `json:"key"`
	// ChosenByFile means that the path of the file that is explained starts with Key.
	ChosenByFile   bool `json:"-"`
	IndexPermitted bool `json:"indexPermitted"`
}

// value builds the input by hand, because this runs on every call.
func (in Input) value() ast.Object {
	problem := cmp.Or(in.Arguments.Problem, in.SchemaProblem)
	input := texts("now", in.Now.UTC().Format(time.RFC3339Nano), "argumentsProblem", problem)
	input.Insert(ast.InternedTerm("actor"), ast.NewTerm(actorValue(in.Actor)))
	if in.Tool.Name != "" {
		input.Insert(ast.InternedTerm("tool"), ast.NewTerm(toolValue(in.Tool)))
	}
	if in.Arguments.Given() {
		input.Insert(ast.InternedTerm("arguments"), in.Arguments.object)
	}
	if in.WithDefaults.Given() {
		input.Insert(ast.InternedTerm("argumentsWithDefaults"), in.WithDefaults.object)
	}
	if len(in.Fields) > 0 {
		input.Insert(ast.InternedTerm("fields"), ast.NewTerm(fieldsValue(in.Fields)))
	}
	if in.Repository != nil {
		input.Insert(ast.InternedTerm("repository"), ast.NewTerm(in.Repository.value()))
	}
	if len(in.Labels) > 0 {
		input.Insert(ast.InternedTerm("labels"), ast.NewTerm(labelsValue(in.Labels)))
	}
	if in.hasCircumstances() {
		value, _ := toValue(in.Circumstances) // plain data always converts
		more, _ := value.(ast.Object)
		more.Foreach(input.Insert)
	}
	return input
}

func fieldsValue(fields map[string]arguments.Field) ast.Value {
	all := ast.NewObject()
	for name, field := range fields {
		all.Insert(ast.StringTerm(name), ast.ObjectTerm(
			item("values", ast.MustInterfaceToValue(field.Values)),
			item("items", ast.MustInterfaceToValue(field.Items)),
			item("complete", ast.Boolean(field.Complete)), item("present", ast.Boolean(field.Present)),
			item("readings", ast.MustInterfaceToValue(field.Readings)),
			item("texts", ast.MustInterfaceToValue(field.Texts)),
		))
	}
	return all
}

func (r *Repository) value() ast.Value {
	facts := texts("problem", r.Problem, "key", r.Key)
	facts.Insert(ast.InternedTerm("moved"), ast.InternedTerm(r.Moved))
	facts.Insert(ast.InternedTerm("unknown"), ast.InternedTerm(r.Unknown))
	facts.Insert(ast.InternedTerm("indexPermitted"), ast.InternedTerm(r.IndexPermitted))
	if len(r.Candidates) > 0 {
		facts.Insert(ast.InternedTerm("candidates"), ast.NewTerm(ast.MustInterfaceToValue(r.Candidates)))
	}
	return facts
}

func toolValue(t Tool) ast.Value {
	tool := texts("name", t.Name, "listedName", t.ListedName, "risk", string(t.Risk), "connection", t.Connection)
	if t.Kind != "" {
		tool.Insert(ast.InternedTerm("kind"), ast.StringTerm(string(t.Kind)))
	}
	if t.Ambiguous {
		tool.Insert(ast.InternedTerm("ambiguous"), ast.InternedTerm(true))
	}
	return tool
}

func actorValue(a identity.Actor) ast.Value {
	actor := texts("companyId", a.CompanyID, "agentId", a.AgentID, "projectId", a.ProjectID,
		"runId", a.RunID, "routineId", a.RoutineID, "issueId", a.IssueID)
	if a.Groups != "" {
		actor.Insert(ast.InternedTerm("groups"), ast.NewTerm(ast.MustInterfaceToValue(a.Groups.Names())))
	}
	return actor
}

// texts makes an object of keys and values, leaving out the empty values.
func texts(pairs ...string) ast.Object {
	members := make([][2]*ast.Term, 0, 8)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			members = append(members, item(pairs[i], ast.String(pairs[i+1])))
		}
	}
	return ast.NewObject(members...)
}

// The keys that every call uses are made once.
func init() {
	ast.InternStringTerm(
		"actor", "companyId", "agentId", "projectId", "runId", "routineId", "issueId", "groups",
		"tool", "name", "listedName", "risk", "connection", "arguments", "argumentsProblem", "now",
		"fields", "values", "items", "complete", "present", "readings", "texts",
		"repository", "problem", "key", "moved", "unknown", "indexPermitted",
		"decision", "reasonCode", "message", "trace", "matchedPolicyIds", "slots", "approval", "retryAfterSeconds",
		"catalog", "instance", "companies", "findings",
	)
}
