package identity

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Person is the names that somebody goes by, each in one spelling.
type Person []string

// PersonNamed leaves out the empty names.
func PersonNamed(names ...string) Person {
	person := Person{}
	for _, name := range names {
		if name = Spelling(name); name != "" && !slices.Contains(person, name) {
			person = append(person, name)
		}
	}
	return person
}

// Spelling is the same for names that differ only in case, spacing or Unicode form.
func Spelling(name string) string {
	visible := func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return r
	}
	return norm.NFKC.String(cases.Fold().String(strings.Map(visible, norm.NFKC.String(name))))
}

// Is reports whether two share a name.
func (p Person) Is(other Person) bool {
	return slices.ContainsFunc(p, func(name string) bool { return slices.Contains(other, name) })
}

// Person is who holds a credential. A JWT's name counts beside its subject, because tokens are named by that.
func (c *Credential) Person() Person {
	if c.ID == string(Operator) {
		return PersonNamed(c.ID)
	}
	return PersonNamed(c.Subject, c.Name)
}

// IssuerID is the id of the credential that issued this one, as Author wrote it.
func (c *Credential) IssuerID() string {
	return strings.TrimSuffix(c.IssuedBy[strings.LastIndex(c.IssuedBy, "(")+1:], ")")
}

// PersonOfAuthor is the holder whom Author named.
func PersonOfAuthor(author string) Person {
	_, rest, _ := strings.Cut(author, " ")
	return PersonNamed(rest[:max(0, strings.LastIndex(rest, " ("))])
}
