package model

import (
	"cmp"
	"strings"
)

// Dialect is the scheduler that a script was written for, by the name of its kind of site.
type Dialect string

// The dialects. Slurm's is empty, as in the specs that were stored before there were others.
const (
	DialectSlurm      Dialect = ""
	DialectPBS        Dialect = "pbs"
	DialectGridEngine Dialect = "gridengine"
	DialectHTCondor   Dialect = "htcondor"
)

// Kind returns the kind of site that runs such scripts natively.
func (d Dialect) Kind() string { return cmp.Or(string(d), "slurm") }

// Title returns the scheduler's name, for people.
func (d Dialect) Title() string {
	return map[Dialect]string{DialectSlurm: "Slurm", DialectPBS: "PBS", DialectGridEngine: "Grid Engine", DialectHTCondor: "HTCondor"}[d]
}

// Spell returns a directive as a script of the dialect has it, for people.
func (d Dialect) Spell(o Directive) string {
	switch {
	case d == DialectSlurm, o.Name == "begin": // every reader leaves a start time in Slurm's form
		return o.String()
	case d == DialectHTCondor:
		return o.Name + " = " + o.Value
	default:
		return strings.TrimSpace("-" + o.Name + " " + o.Value)
	}
}

// DirectivesFor returns the directives that a site of that dialect gets: none of another's, or of no script.
//
// For PBS and Grid Engine, each is the arguments "-"+Name and, unless it is empty, Value; every resource has
// an "l" of its own. For HTCondor, each is the line "Name = Value", with its macros expanded.
func (s *Script) DirectivesFor(d Dialect) []Directive {
	if s == nil || s.Dialect != d {
		return nil
	}
	return s.Directives
}
