package store

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/model"
)

// conditions is a WHERE clause in the making. It has only the terms that are needed, so that SQLite can
// choose an index by them.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) String() string { return strings.Join(c.terms, " AND ") }

// add adds a term if it is wanted. Each ? in it stands for arg.
func (c *conditions) add(wanted bool, term string, arg any) {
	if wanted {
		c.args = append(c.args, arg)
		c.terms = append(c.terms, strings.ReplaceAll(term, "?", fmt.Sprint("$", len(c.args))))
	}
}

// owned begins a clause for an owner's rows, or with [model.Anyone] for everybody's.
func owned(owner, term string) conditions {
	c := conditions{terms: []string{term}}
	c.add(owner != model.Anyone, `owner = ?`, owner)
	return c
}

// named adds the term that a text is a name or matches it as a glob, unless the name is empty.
func (s *Store) named(c *conditions, text, name string) {
	if name == "" {
		return
	}
	operator, pattern := "GLOB", name
	if s.postgres {
		operator, pattern = "~", globRegexp(name)
	}
	c.args = append(c.args, name)
	c.add(true, fmt.Sprintf(`(%[1]s = $%d OR %[1]s %[3]s ?)`, text, len(c.args), operator), pattern)
}

// set makes one argument of many values, for json_each.
func set[T ~int64 | ~string](values []T) string {
	data, _ := json.Marshal(values) // numbers and strings can't fail
	return string(data)
}

// listed selects the ids in a first argument that [set] has made.
const listed = `SELECT CAST(value AS BIGINT) FROM json_each($1)`

// among adds the term that a column has one of the values, unless there are none.
func (c *conditions) among(column string, values []string) {
	marks := make([]string, len(values))
	for i, v := range values {
		c.args = append(c.args, v)
		marks[i] = fmt.Sprint("$", len(c.args))
	}
	if len(values) > 0 {
		c.terms = append(c.terms, column+" IN ("+strings.Join(marks, ", ")+")")
	}
}
