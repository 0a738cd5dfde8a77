// Package vgdl reads the Virtual Grid Description Language, in which a user describes the machines
// of one or more slots. docs/vgdl.md has the grammar.
//
// A mistake is a [*model.InvalidError] with its line, its column and the remedy.
package vgdl

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// Limits on a file.
const (
	MaxSize  = 256 << 10 // bytes
	MaxDepth = 32        // of aggregates and parentheses in one another
	MaxParts = 64        // of all its slots together
)

// Document is a vgDL file.
type Document struct {
	File string
	// Definitions are each a LooseBag of one element, with the definition's name.
	Definitions []*Aggregate
	// Attributes are all that its constraints and ranks name, in order.
	Attributes []Attribute
	Notices    []string
}

// Pos is a place in a file. Columns count characters, from 1.
type Pos struct{ Line, Column int }

// Errorf returns a *model.InvalidError about a place in the document.
func (d *Document) Errorf(at Pos, format string, args ...any) error {
	return &model.InvalidError{File: d.File, Line: at.Line, Msg: fmt.Sprintf("column %d: %s", at.Column, fmt.Sprintf(format, args...))}
}

// Kind says how alike and how well connected an aggregate's elements are.
type Kind string

// The kinds.
const (
	Cluster  Kind = "ClusterOf"
	TightBag Kind = "TightBagOf"
	LooseBag Kind = "LooseBagOf"
)

// Connector is what the network between two aggregates must be like.
type Connector string

// The connectors.
const (
	HighBW Connector = "HighBW"
	LowBW  Connector = "LowBW"
	Close  Connector = "Close"
	Far    Connector = "Far"
)

var (
	kinds      = []Kind{Cluster, TightBag, LooseBag}
	connectors = []Connector{HighBW, LowBW, Close, Far}
)

// Aggregate is from Min to Max copies of an element, which is a node or a chain of other aggregates.
// A chain in parentheses is a LooseBag of one.
type Aggregate struct {
	Pos
	Name     string
	Kind     Kind
	Min, Max int
	Rank     *Rank // nil if it has none
	Time     *Time // its own, or else its parent's; nil if there is none

	// Node is what each logical machine must be like, or nil when the element is a chain.
	Node *Constraint
	// Members is the chain, in which Connectors[i] joins Members[i] and Members[i+1].
	Members    []*Aggregate
	Connectors []Connector
}

// Time is a time clause.
type Time struct {
	Pos
	Start    time.Time
	Duration time.Duration
}

// Read parses the contents of a file. Times with no offset are by the clocks of zone, and may be past.
func Read(file string, data []byte, zone *time.Location) (*Document, error) {
	if len(data) > MaxSize {
		return nil, &model.InvalidError{File: file, Msg: "this is too large for vgDL: want at most " + model.FormatSize(MaxSize)}
	}
	src, err := decode(file, data)
	if err != nil {
		return nil, err
	}
	p := parser{scanner: newScanner(src), doc: &Document{File: file}, zone: zone}
	if p.file(); p.err != nil {
		return nil, p.err
	}
	return p.doc, nil
}

// Is reports whether a file is meant as vgDL and not as a batch script: its name ends in .vgdl, or it
// starts like "name = ClusterOf (", which no shell would take. It may still have mistakes.
func Is(file string, data []byte) bool {
	if strings.EqualFold(filepath.Ext(file), ".vgdl") {
		return true
	}
	src, err := decode(file, data)
	if err != nil || strings.HasPrefix(src, "#!") {
		return false
	}
	s := newScanner(src)
	previous := s.scan()
	for named := false; previous.class == word || named && (previous.is("=") || previous.is("(")); {
		t := s.scan()
		switch {
		case previous.class == word && t.is("("):
			// A script may start "x=$(" or "x=(a", and a function "name(", but none of them like this.
			_, isKind := keyword(previous, kinds)
			return isKind || named
		case previous.class == word && !t.is("="):
			return false
		}
		previous, named = t, true
	}
	return false
}

// keyword returns the one of the words that a token is, in any case.
func keyword[W ~string](t token, words []W) (W, bool) {
	i := slices.IndexFunc(words, func(w W) bool { return t.class == word && strings.EqualFold(t.text, string(w)) })
	if i < 0 {
		return "", false
	}
	return words[i], true
}
