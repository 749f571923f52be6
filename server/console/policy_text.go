package console

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

var policyKinds = map[string]string{
	company.Block: "block", company.RequireApproval: "need for approval", company.RateLimit: "rate limit",
	company.Label: "label policy",
}

// AppliesTo says which calls a policy picks, a part at a time. A call must match them all.
func (n names) AppliesTo(policy *company.Policy) (parts []string) {
	for dimension, values := range company.InOrder(policy.Selectors.ByDimension()) {
		for i, value := range values {
			values[i] = n.NameOf(value)
		}
		kind := strings.NewReplacer("catalogEntryId", "tool", "Id", "", "Name", "", "Level", "").Replace(dimension)
		parts = append(parts, kind+" "+abridge(values))
	}
	parts = append(parts, argumentConditions(policy.Conditions.Arguments)...)
	parts = append(parts, timeConditions(policy.Conditions.TimeWindow)...)
	// A kind of condition that has no words here must still not pass for none.
	for kind, condition := range company.InOrder(admin.PatchOf(policy.Conditions)) {
		if kind != "arguments" && kind != "timeWindow" {
			parts = append(parts, fmt.Sprintf("with the %s %s", kind, condition))
		}
	}
	if parts == nil {
		return []string{"every call"}
	}
	return parts
}

func argumentConditions(c company.ArgumentConditions) (parts []string) {
	where := func(field, relation string, values ...jsontext.Value) {
		var texts []string
		for _, value := range values {
			texts = append(texts, string(value))
		}
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("where %s %s %s", field, relation, abridge(texts))))
	}
	for field, value := range company.InOrder(c.FieldEquals) {
		where(field, "is", value)
	}
	for field, value := range company.InOrder(c.FieldNotEquals) {
		where(field, "is not", value)
	}
	for field, values := range company.InOrder(c.FieldIn) {
		where(field, "is one of", values...)
	}
	for field, pattern := range company.InOrder(c.FieldMatches) {
		where(field, "matches "+pattern)
	}
	for field, pattern := range company.InOrder(c.FieldNotMatches) {
		where(field, "does not match "+pattern)
	}
	for _, field := range c.FieldExists {
		where(field, "is given")
	}
	for _, field := range c.FieldAbsent {
		where(field, "is not given")
	}
	return parts
}

func timeConditions(w company.TimeWindow) (parts []string) {
	var days []string
	for _, day := range w.DaysOfWeekUTC {
		days = append(days, time.Weekday(day).String())
	}
	if days != nil {
		parts = append(parts, "only on "+strings.Join(days, ", "))
	}
	if w.StartHourUTC != nil || w.EndHourUTC != nil {
		start, end := *cmp.Or(w.StartHourUTC, new(0)), *cmp.Or(w.EndHourUTC, new(24))
		parts = append(parts, fmt.Sprintf("only from %02d:00 to %02d:00", start, end))
	}
	if !w.StartAt.IsZero() {
		parts = append(parts, "only from "+when(w.StartAt))
	}
	if !w.EndAt.IsZero() {
		parts = append(parts, "only until "+when(w.EndAt))
	}
	return parts
}
