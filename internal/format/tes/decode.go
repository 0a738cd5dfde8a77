package tes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// objectStart allows for comments and curly quotes, so that a task with those is refused and not run as a script.
var objectStart = regexp.MustCompile(`^\s*(?://.*\n\s*|/\*(?s:.*?)\*/\s*)*\{[\s\p{Zs}]*(?:["}“”]|//|/\*)`)

// Is reports whether a file is meant as a task, by its name or by how it begins.
func Is(name string, data []byte) bool {
	source, _ := text.Decode(name, data) // what is no text is no task
	return strings.EqualFold(filepath.Ext(name), ".json") && !strings.HasPrefix(source, "#!") || objectStart.MatchString(text.UTF8(source))
}

// decode returns the task as it is written, and a notice if it has a field that the standard lacks.
func decode(name string, data []byte) (t Task, notices []string, err error) {
	if int64(len(data)) > batch.MaxSize {
		msg := fmt.Sprintf("the task is too large: want at most %s; give its inputs by their URLs", model.FormatSize(batch.MaxSize))
		return t, nil, &model.InvalidError{File: name, Msg: msg}
	}
	source, err := text.Decode(name, data)
	if err != nil {
		return t, nil, err
	}
	source = text.UTF8(source)
	if err := json.Unmarshal([]byte(source), &t); err != nil {
		return t, nil, malformed(name, source, err)
	}
	strict := json.NewDecoder(strings.NewReader(source))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(Task)); err != nil {
		field := strings.TrimPrefix(err.Error(), "json: unknown field ")
		notices = []string{fmt.Sprintf("%s: the field %.60s is ignored, like any other that TES 1.1 lacks", name, field)}
	}
	return t, notices, nil
}

// kinds names the kinds of a task's fields as its writer knows them. The others are objects.
var kinds = map[reflect.Kind]string{
	reflect.Int: "a whole number with no point", reflect.Float64: "a number", reflect.String: "text in quotes",
	reflect.Bool: "true or false", reflect.Slice: "a list",
}

func malformed(name, source string, err error) error {
	cause, offset := "this is no JSON: "+err.Error(), int64(0)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
		if pasted := text.PastedAt(source, offset); pasted != "" {
			cause = "this is no JSON: the line " + pasted
		}
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = wrong.Offset
		cause = fmt.Sprintf("%s: want %s, and not this %s", cmp.Or(wrong.Field, "the task"), cmp.Or(kinds[wrong.Type.Kind()], "an object"), wrong.Value)
	}
	before := source[:max(min(int(offset), len(source))-1, 0)]
	return &model.InvalidError{File: name, Line: 1 + strings.Count(before, "\n"), Msg: cause}
}
