package console

import (
	"cmp"
	"slices"
)

// field is a labelled control, as the template "field" draws it.
type field struct {
	Name, Label, Value, Hint, Kind string
	Options                        []option
	Needed, IsFaulty, HoldsSecrets bool
}

type option struct{ Value, Label string }

// Input holds what was typed, if the form has come back, and otherwise the stored value.
func (v *visit) Input(name, label string, stored ...string) field {
	f := field{Name: name, Label: label, Value: cmp.Or(stored...), Kind: "text"}
	if v.r.Form.Has(name) {
		f.Value, f.IsFaulty = v.r.Form.Get(name), v.labels.faulty[inputKind(name)]
		if v.labels.byInput != nil {
			v.labels.byInput[inputKind(name)] = label
		}
	}
	return f
}

// Posted reports whether the form that was sent has a field.
func (v *visit) Posted(name string) bool { return v.r.PostForm.Has(name) }

// Ticked reports whether a form that has come back had this checkbox ticked.
func (v *visit) Ticked(name, value string) bool { return slices.Contains(v.r.PostForm[name], value) }

// Required has the browser ask for a value.
func (f field) Required() field {
	f.Needed = true
	return f
}

// Secret keeps a text area out of drafts.
func (f field) Secret() field {
	f.Kind, f.HoldsSecrets = "textarea", true
	return f
}

// Note adds a line of help.
func (f field) Note(hint string) field {
	f.Hint = hint
	return f
}

// Type is an input's type, or "textarea". A password is never written back.
func (f field) Type(kind string) field {
	f.Kind = kind
	if kind == "password" {
		f.Value = ""
	}
	return f
}

// Among makes it a choice.
func (f field) Among(options []option) field {
	f.Kind, f.Options = "select", slices.Concat(f.Options, options)
	return f
}

// OneOf makes it a choice, of values and labels in turn.
func (f field) OneOf(pairs ...string) field {
	var options []option
	for pair := range slices.Chunk(pairs, 2) {
		options = append(options, option{pair[0], pair[1]})
	}
	return f.Among(options)
}

// Suggesting offers values, and takes any.
func (f field) Suggesting(options []option) field {
	f.Options = options
	return f
}
