package yamldoc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/text"
)

// A Decoder reads the value of a key, and puts it in its place. Its errors begin with the key.
type Decoder func(key string, n *Node) error

// A Field is one key that a mapping may have.
type Field struct {
	key    string
	decode Decoder
	inner  Fields // the keys under it, if it is a section
}

// Fields are all the keys that a mapping may have.
type Fields []Field

// Key returns the field that decode reads.
func Key(key string, decode Decoder) Field { return Field{key: key, decode: decode} }

// Section returns a field that is a mapping of fields, like the example.
func Section(key, example string, fields ...Field) Field {
	return Field{key: key, decode: Fields(fields).Decoder(example), inner: fields}
}

// Then adds a check, which runs once the field has been read.
func (f Field) Then(check Decoder) Field {
	decode := f.decode
	f.decode = func(key string, n *Node) error {
		if err := decode(key, n); err != nil {
			return err
		}
		return check(key, n)
	}
	return f
}

// Has reports whether key is one of the fields.
func (fs Fields) Has(key string) bool { return slices.Contains(fs.keys(), key) }

// Decoder reads a mapping of the fields, like the example.
func (fs Fields) Decoder(example string) Decoder {
	return func(key string, n *Node) error {
		if n.Shape != Mapping {
			return ErrorAt(n.Line, "%s: want keys with their values, such as %s, not %s", key, example, n)
		}
		return fs.Decode(n)
	}
}

// Decode sets the fields from a mapping. A key with no value is as good as none.
func (fs Fields) Decode(n *Node) error { return fs.decode(n.Members, fs.remedy) }

// DecodeTop is [Fields.Decode] for a document's root. As in Compose files, keys that start with "x-" are
// a place for anchors. hint may give the remedy for a key that belongs elsewhere.
func (fs Fields) DecodeTop(root *Node, hint func(key string) string) error {
	if root.Shape != Mapping && !root.Null {
		return ErrorAt(root.Line, `want "%s:" at the top, with its value under it, not %s`, fs[0].key, root)
	}
	members := slices.DeleteFunc(slices.Clone(root.Members), func(m Member) bool { return strings.HasPrefix(m.Key, "x-") })
	return fs.decode(members, func(m Member) string {
		if remedy := hint(m.Key); remedy != "" {
			return remedy
		}
		if m.Value.Shape == Mapping && text.Suggest(m.Key, fs.keys()) == "" {
			return fmt.Sprintf("%s, or %q for a key that only holds anchors", fs.remedy(m), "x-"+m.Key)
		}
		return fs.remedy(m)
	})
}

func (fs Fields) decode(members []Member, remedy func(unknown Member) string) error {
	keys := fs.keys()
	for _, m := range members {
		i := slices.Index(keys, m.Key)
		if i < 0 {
			return ErrorAt(m.Line, "unknown key %q; %s", m.Key, remedy(m))
		}
		if m.Value.Null {
			continue
		}
		if err := fs[i].decode(m.Key, m.Value); err != nil {
			return err
		}
	}
	return nil
}

func (fs Fields) keys() (keys []string) {
	for _, f := range fs {
		keys = append(keys, f.key)
	}
	return keys
}

func (fs Fields) remedy(unknown Member) string {
	for _, f := range fs {
		if f.inner.Has(unknown.Key) {
			return fmt.Sprintf(`it belongs under "%s:", so indent it there`, f.key)
		}
	}
	return Remedy(unknown.Key, fs.keys())
}

// Remedy says what to write in place of a word that is not among the known ones.
func Remedy(word string, known []string) string {
	lower := strings.ToLower(word)
	if slices.Contains(known, lower) {
		return fmt.Sprintf("write it in lower case: %q", lower)
	}
	if guess := text.Suggest(lower, known); guess != "" {
		return fmt.Sprintf("did you mean %q?", guess)
	}
	if len(known) == 1 {
		return "want " + known[0]
	}
	return "want one of " + strings.Join(known, ", ")
}
