package console

import (
	"cmp"
	"regexp"
	"strings"
)

// inputsOf has the API's fields that a form's input stands for under another name.
var inputsOf = map[string]string{
	"agentId": "agent", "projectId": "project", "applicationId": "application", "templateId": "template",
	"profileKey": "name", "selectorValue": "toolName", "name": "secretName", "value": "secretValue",
	"credentialRefs": "secret", "secretName": "secret", "projects": "key", "allowedProjectRoots": "roots",
	"approvalThreshold": "calls", "expiresAt": "until", "reason": "note",
}

// fieldInMessage finds a field that starts a line, or a word in camel case. What is quoted is matched only to be kept.
var fieldInMessage = regexp.MustCompile(
	`(?m)"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|^[a-z]\w*(?:\.[^:\n"]+)?:|^[a-z]\w* is |\b[a-z]+[A-Z]\w*`)

// labels are those of the inputs that were sent, by name. A page learns them by being drawn.
type labels struct {
	byInput map[string]string
	faulty  map[string]bool
}

// inputKind leaves out the id that ends the name of an input in a list.
func inputKind(name string) string {
	kind, _, _ := strings.Cut(name, "-")
	return kind
}

// reword puts the form's labels in the place of the API's fields, and notes which inputs are meant.
func (l labels) reword(message string) string {
	return fieldInMessage.ReplaceAllStringFunc(message, func(found string) string {
		field := strings.TrimSuffix(strings.TrimSuffix(found, " is "), ":")
		input := l.inputFor(field)
		if input == "" {
			return found
		}
		l.faulty[input] = true
		return "“" + l.byInput[input] + "”" + found[len(field):]
	})
}

func (l labels) inputFor(field string) string {
	parts := strings.Split(field, ".")
	first, last := parts[0], parts[len(parts)-1]
	sent := func(input string) string {
		if l.byInput[input] == "" {
			return ""
		}
		return input
	}
	return cmp.Or(sent(first), sent(last), sent(inputsOf[last]), sent(inputsOf[first]))
}
