package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/server"
)

func TestTheAPIKeepsItsRoutesAndFields(t *testing.T) {
	answer := httptest.NewRecorder()
	server.New(&daemon.Daemon{}, "").ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	var document struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas map[string]*schema }
	}
	must(t, json.Unmarshal(answer.Body.Bytes(), &document))

	a := api{schemas: document.Components.Schemas, seen: map[string]bool{}}
	for route, methods := range document.Paths {
		for method, op := range methods {
			a.operation(strings.ToUpper(method)+" "+route, op)
		}
	}
	keeps(t, "api", a.facts)
}

// These are the parts of OpenAPI that a caller depends on.
type (
	operation struct {
		OperationID string
		Role        string `json:"x-berth-role"`
		Parameters  []struct {
			Name, In string
			Required bool
			Schema   *schema
		}
		RequestBody body
		Responses   map[string]body
	}
	body struct {
		Required bool
		Content  map[string]struct{ Schema *schema }
	}
	schema struct {
		Ref                  string `json:"$ref"`
		Enum                 []json.RawMessage
		Items                *schema
		OneOf, AnyOf         []*schema
		Properties           map[string]*schema
		AdditionalProperties json.RawMessage // a schema, or a boolean
		Required             []string
		bounds
	}
	// bounds are one fact, since one more of them can refuse what was taken before.
	bounds struct {
		Type, Format, Pattern, Default, Const                json.RawMessage
		Minimum, Maximum, ExclusiveMinimum, ExclusiveMaximum json.RawMessage
		MinLength, MaxLength, MinItems, MaxItems             json.RawMessage
	}
)

func (b bounds) String() string {
	words := []string{string(b.Type), string(b.Format)}
	named := map[string]json.RawMessage{
		"pattern": b.Pattern, "default": b.Default, "const": b.Const, "min": b.Minimum, "max": b.Maximum, "above": b.ExclusiveMinimum,
		"below": b.ExclusiveMaximum, "minLength": b.MinLength, "maxLength": b.MaxLength, "minItems": b.MinItems, "maxItems": b.MaxItems,
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if named[name] != nil {
			words = append(words, name+"="+string(named[name]))
		}
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.Join(words, " "), `"`, "")), " ")
}

// direction is which way a value travels. That decides whether it breaks callers to require one more field.
type direction string

const (
	sent     direction = "sent"
	answered direction = "answered"
)

type api struct {
	facts
	schemas map[string]*schema
	seen    map[string]bool
}

func (a *api) operation(route string, op operation) {
	var needs []string
	for _, p := range op.Parameters {
		a.schema(fmt.Sprintf("%s %s %s", route, p.In, p.Name), p.Schema, sent)
		if p.Required {
			needs = append(needs, p.Name)
		}
	}
	if op.RequestBody.Required {
		needs = append(needs, "body")
	}
	a.addf("%s is %s, for role %q, and needs %v", route, op.OperationID, op.Role, slices.Sorted(slices.Values(needs)))
	for media, content := range op.RequestBody.Content {
		a.schema(route+" takes "+media, content.Schema, sent)
	}
	for status, response := range op.Responses {
		if len(response.Content) == 0 {
			a.addf("%s answers %s", route, status)
		}
		for media, content := range response.Content {
			a.schema(route+" answers "+status+" "+media, content.Schema, answered)
		}
	}
}

func (a *api) schema(at string, s *schema, way direction) {
	if s == nil {
		a.addf("%s", at)
		return
	}
	if s.Ref != "" {
		name := path.Base(s.Ref)
		a.addf("%s: %s", at, name)
		if key := name + " " + string(way); !a.seen[key] {
			a.seen[key] = true
			a.schema(name, a.schemas[name], way)
		}
		return
	}
	a.addf("%s: %s", at, s.bounds)
	for _, value := range s.Enum {
		a.addf("%s may be %s", at, value)
	}
	if s.Items != nil {
		a.schema(at+"[]", s.Items, way)
	}
	for _, choice := range slices.Concat(s.OneOf, s.AnyOf) {
		a.schema(at+"|", choice, way)
	}
	if values := new(schema); json.Unmarshal(s.AdditionalProperties, values) == nil {
		a.schema(at+".*", values, way)
	}
	for name, property := range s.Properties {
		a.schema(at+"."+name, property, way)
		if way == answered && slices.Contains(s.Required, name) {
			a.addf("%s.%s is always there", at, name)
		}
	}
	if way == sent && s.Properties != nil {
		a.addf("%s needs %v", at, slices.Sorted(slices.Values(s.Required)))
	}
}
