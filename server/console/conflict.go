package console

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// versions are the company's, as each form carries them.
type versions struct {
	// Base is the one that the form was begun at, and Theirs a later one whose conflict has been shown.
	Base, Theirs string
}

// conflict is what others did to an object since its form was begun.
type conflict struct {
	Authors []string
	Changes []fieldChange
}

// fieldChange has values as JSON. One that is not set is empty.
type fieldChange struct{ Field, Before, After string }

func changesBetween(before, after map[string]string) (changes []fieldChange) {
	for _, field := range company.Differing(before, after) {
		changes = append(changes, fieldChange{field, before[field], after[field]})
	}
	return changes
}

// noteConflict shows the other person's change, and lets the form replace it if it is sent again.
func (v *visit) noteConflict(err error) {
	stale, isStale := errors.AsType[*tenants.Stale](err)
	if !isStale {
		return
	}
	fields := func(revision company.Revision) map[string]string {
		all := company.FieldsOf([]byte(revision.Body))
		for _, name := range []string{"id", "companyId", "createdAt", "updatedAt"} {
			delete(all, name)
		}
		return all
	}
	v.Conflict = &conflict{Changes: changesBetween(fields(stale.Read), fields(stale.Theirs))}
	for _, full := range stale.Authors {
		v.Conflict.Authors = append(v.Conflict.Authors, author(full))
	}
	v.Versions.Theirs = strconv.FormatInt(stale.Version, 10)
	v.Problem = fmt.Sprintf("someone else changed %s since you opened it; "+
		"nothing was saved, and what you typed is kept below", stale.Subject())
}
