package compat

import (
	"encoding/json"
	"fmt"
	"testing"
)

// leaves returns a fact for each value in a JSON document, with the path to it. A null states nothing.
func leaves(t *testing.T, path string, document json.RawMessage) (found facts) {
	t.Helper()
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(document, &members) == nil:
		for name, member := range members {
			found = append(found, leaves(t, path+"."+name, member)...)
		}
	case json.Unmarshal(document, &items) == nil:
		for i, item := range items {
			found = append(found, leaves(t, fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	case json.Valid(document):
		found.addf("%s = %s", path, document)
	default:
		t.Fatalf("%s is not JSON: %s", path, document)
	}
	return found
}

// stillSays fails the test unless a JSON document has all the values of an earlier one. It may have more.
func stillSays(t *testing.T, what string, then, now []byte) {
	t.Helper()
	was, is := leaves(t, "", then), leaves(t, "", now)
	if lost := was.without(is); len(lost) > 0 {
		t.Errorf("%s has lost:%sand has gained:%s", what, lost, is.without(was))
	}
}

func encode[V any](t *testing.T, v V) []byte {
	t.Helper()
	document, err := json.Marshal(v)
	must(t, err)
	return document
}
