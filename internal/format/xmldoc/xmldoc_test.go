package xmldoc

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const src = "<?xml version='1.0' encoding='ISO-8859-1'?>\n<x:a>\n<B> café </B>\n</x:a>"
	utf16 := []byte{0xFF, 0xFE}
	for _, r := range src {
		utf16 = append(utf16, byte(r), 0)
	}
	for _, data := range []string{src, "\uFEFF" + strings.ReplaceAll(src, "\n", "\r\n"), strings.ReplaceAll(src, "é", "\xe9"), string(utf16)} {
		root, err := Read("f", []byte(data))
		if b := root.Child("b"); err != nil || b.Text() != "café" || b.Line != 3 || !Is("f", []byte(data)) {
			t.Errorf("%q: got %+v, %v", data, b, err)
		}
	}
}

func TestScriptsAreNotXML(t *testing.T) {
	for _, src := range []string{"#!/bin/sh\ncat <a>", "<input sort", "<<EOF cat\nEOF", ""} {
		if Is("job", []byte(src)) {
			t.Errorf("%q is taken for XML", src)
		}
	}
}

func TestRefusals(t *testing.T) {
	for src, want := range map[string]string{
		"":                                     "f: there is no XML element",
		"<a>\n<b>\n</a>":                       "f:3: this XML is malformed: element <b> closed by </a>",
		"<a>\n<b>":                             "f:3: this XML is malformed: it ends before",
		"<a>\n&x;</a>":                         "f:2: this XML is malformed: invalid character entity &x;",
		"\n<!DOCTYPE a [<!ENTITY x 'y'>]><a/>": "f:2: Berth reads no DTD and no entities",
		"<a/>\n<a/>":                           "f:2: <a> follows the end",
		"<a/>\n\nwords":                        `f:3: this is not XML: "words"`,
		"<?xml version='1.0' encoding='KOI8-R'?><a>\xe9</a>": `f:1: Berth does not read the encoding "KOI8-R"`,
		strings.Repeat("<a>\n", 100):                         "f:65: the elements are nested too deeply",
		"<a>" + strings.Repeat(" ", MaxSize) + "</a>":        "f: this is too large",
	} {
		_, err := Read("f", []byte(src))
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q:\n got %v\nwant %s", src, err, want)
		}
	}
}
