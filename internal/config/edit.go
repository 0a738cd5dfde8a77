package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// AddSite appends a site to the file at path, which it creates if need be. It writes only the fields
// that are stated, so pass the site as the user gave it: a resolved one would pin today's defaults.
func AddSite(path string, s Site) error {
	s.Implicit = false
	resolved, err := s.Resolve()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return update(path, os.O_CREATE, func(data []byte) ([]byte, error) { return addSite(path, data, s, resolved) })
}

// RemoveSite takes a site, or a whole pool, out of the file at path. If there is none of that name, the error wraps
// [model.ErrNotFound].
func RemoveSite(path, name string) error {
	err := update(path, 0, func(data []byte) ([]byte, error) { return removeSite(path, data, name) })
	if errors.Is(err, fs.ErrNotExist) {
		return noSuchSite(path, name, nil)
	}
	return err
}

func addSite(file string, data []byte, stated, resolved Site) ([]byte, error) {
	doc, err := parseDocument(file, data)
	if err != nil {
		return nil, err
	}
	if len(called(doc.Sites, stated.Name)) > 0 {
		return nil, &model.InvalidError{File: file, Msg: fmt.Sprintf(
			"there is a site called %s already; choose another name, or remove that site first", stated.Name)}
	}
	edited := styledLike(data, doc.withEntry(encodeFields(stated.fields())))
	if !holdsExactly(edited, doc.Strategy, append(doc.Sites, resolved)) {
		return nil, &model.InvalidError{File: file, Msg: fmt.Sprintf(
			"%s can't be added safely, the way this file is laid out; add it in an editor", stated.Name)}
	}
	return edited, nil
}

func removeSite(file string, data []byte, name string) ([]byte, error) {
	doc, err := parseDocument(file, data)
	if err != nil {
		return nil, err
	}
	gone, i := called(doc.Sites, name), slices.Index(doc.entries, name)
	if len(gone) == 0 {
		return nil, noSuchSite(file, name, doc.entries)
	}
	if i < 0 {
		return nil, &model.InvalidError{File: file, Msg: fmt.Sprintf(
			"%s is one machine of the pool %s; take it out of the pool's hosts in an editor, or remove %[2]s as a whole", name, gone[0].Group)}
	}
	if j := slices.IndexFunc(doc.linked, func(m mention) bool { return len(called(gone, m.site)) > 0 }); j >= 0 {
		return nil, &model.InvalidError{File: file, Line: doc.linked[j].line, Msg: fmt.Sprintf(
			"this link names %s; take it out of the link before removing the site", doc.linked[j].site)}
	}
	edited := styledLike(data, doc.withoutEntry(i))
	if !holdsExactly(edited, doc.Strategy, slices.DeleteFunc(doc.Sites, func(s Site) bool { return s.Called(name) })) {
		return nil, &model.InvalidError{File: file, Msg: fmt.Sprintf(
			"%s can't be removed without changing other settings, which may use its anchors; remove it in an editor", name)}
	}
	return edited, nil
}

func noSuchSite(file, name string, names []string) error {
	if len(names) == 0 {
		return fmt.Errorf("site %q %w: %s lists no sites", name, model.ErrNotFound, file)
	}
	return fmt.Errorf("site %q %w: %s lists %s", name, model.ErrNotFound, file, strings.Join(names, ", "))
}

// holdsExactly reports whether data reads as the wanted settings. YAML has more layouts than an edit
// of the text can foresee; with this check, one that is missed is refused and never corrupted.
func holdsExactly(data []byte, strategy model.Strategy, want []Site) bool {
	doc, err := parseDocument("", data)
	return err == nil && doc.Strategy == strategy && slices.EqualFunc(doc.Sites, want, func(a, b Site) bool {
		// The encoding tells no empty list from a missing one, as the file doesn't.
		return slices.Equal(encodeFields(a.fields()), encodeFields(b.fields()))
	})
}

// styledLike gives src the line ends and the byte order mark of the original. UTF-16 becomes UTF-8.
func styledLike(original []byte, src string) []byte {
	const bom = "\uFEFF"
	if bytes.Contains(original, []byte("\r\n")) {
		src = strings.ReplaceAll(src, "\n", "\r\n")
	}
	if bytes.HasPrefix(original, []byte(bom)) {
		src = bom + src
	}
	return []byte(src)
}
