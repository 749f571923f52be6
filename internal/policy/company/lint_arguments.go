package company

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/arguments"
	"github.com/regate/regate/internal/wire/strict"
)

var jsonTypes = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean"}

// fieldOf is a field of the tools that some selectors pick.
type fieldOf struct{ selectors, field string }

// checkConditions finds the conditions that no call of the policy's tools could meet.
func (l *linter) checkConditions(policy *Policy) {
	l.checkLabels(policy)
	conditions := policy.Conditions.Arguments
	for _, field := range sortedSet(conditions.Fields()) {
		shape := l.shapeOf(policy, field)
		if shape.Known {
			continue
		}
		message := "its tools have no argument " + strict.Quote(shape.Unknown)
		if shape.Unknown != arguments.Segments(field)[0] {
			message = fmt.Sprintf("its tools have no %s in %s", strict.Quote(shape.Unknown), strict.Quote(field))
		}
		l.add(policy.Meta, policy.Name, "%s", message)
		l.mayBeTypo(policy.Meta, shape.Unknown, func() []string { return shape.Choices })
	}
	if policy.Restricts() { // then a value matches in any type
		return
	}
	for field, value := range InOrder(conditions.FieldEquals) {
		given, wanted := jsonTypes[value.Kind()], l.shapeOf(policy, field).Types
		if given != "" && len(wanted) > 0 && !slices.Contains(wanted, given) {
			l.add(policy.Meta, policy.Name, "%s is a %s, which never equals the %s %s", field, wanted[0], given, value)
		}
	}
}

// shapeOf joins what the policy's tools say of a field.
func (l *linter) shapeOf(policy *Policy, field string) arguments.Shape {
	selectors := policy.Selectors.ByDimension()
	key := fieldOf{field: field, selectors: fmt.Sprintf("%q", [][]string{
		selectors["toolName"], selectors["catalogEntryId"], selectors["connectionId"],
	})}
	shape, known := l.shapes[key]
	if !known {
		shape = l.joinShapes(l.toolsOf(selectors), arguments.Segments(field))
		l.shapes[key] = shape
	}
	return shape
}

// joinShapes knows a field that one of the tools has.
func (l *linter) joinShapes(tools []*Entry, segments []string) (joined arguments.Shape) {
	anyType := false
	for _, entry := range tools {
		shape := l.schemaOf(entry).ShapeOf(segments)
		switch {
		case shape.Known:
			joined.Known, anyType = true, anyType || len(shape.Types) == 0
			joined.Types = append(joined.Types, shape.Types...)
		case slices.Index(segments, shape.Unknown) > slices.Index(segments, joined.Unknown):
			joined.Unknown, joined.Choices = shape.Unknown, shape.Choices
		case shape.Unknown == joined.Unknown:
			joined.Choices = append(joined.Choices, shape.Choices...)
		}
	}
	for i, kind := range joined.Types {
		joined.Types[i] = strings.Replace(kind, "integer", "number", 1)
	}
	joined.Known = joined.Known || len(tools) == 0
	joined.Choices, joined.Types = sortedSet(joined.Choices), sortedSet(joined.Types)
	if anyType {
		joined.Types = nil
	}
	return joined
}

// toolsOf goes by the selectors that name tools or connections.
func (l *linter) toolsOf(selectors map[string][]string) (tools []*Entry) {
	patterns := selectors["toolName"]
	if patterns == nil {
		patterns = []string{"*"}
	}
	picks := func(dimension, id string) bool {
		return selectors[dimension] == nil || slices.Contains(selectors[dimension], id)
	}
	for _, pattern := range patterns {
		for _, entry := range l.selected[pattern] {
			if picks("catalogEntryId", entry.ID) && picks("connectionId", entry.ConnectionID) {
				tools = append(tools, entry)
			}
		}
	}
	return tools
}

func (l *linter) schemaOf(entry *Entry) *arguments.Schema {
	text := entry.InputSchema()
	schema := l.schemas[string(text)]
	if schema == nil {
		schema = arguments.Compile(text)
		l.schemas[string(text)] = schema
	}
	return schema
}

// checkSchemas names the parts of schemas that calls are not checked against.
func (l *linter) checkSchemas() {
	for _, entry := range l.listed {
		connection := l.set.Connections[entry.ConnectionID]
		if connection == nil || !connection.ValidatesArguments() || entry.Status != Active {
			continue
		}
		if skipped := l.schemaOf(entry).Skipped; skipped != nil {
			parts := strings.Join(skipped, ", ")
			l.add(entry.Meta, entry.ListedName, "its arguments are not checked against %.500s", parts)
		}
	}
}
