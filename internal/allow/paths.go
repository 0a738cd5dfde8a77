package allow

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ParseFolder reads an absolute path, which may hold {user}.
func ParseFolder(s string) (string, error) {
	if s = filepath.Clean(s); !filepath.IsAbs(s) || s == "/" {
		return "", errors.New("want the absolute path of a folder, such as /data/{user}")
	}
	return s, checkMarks(s)
}

// within returns a path's name in a folder, if it is there.
func within(dir, path string) (string, bool) {
	name, err := filepath.Rel(dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

// rule returns the rule that allows a path, and the path's name in that rule's folder.
func (p Policy) rule(path string) (rule, name string, err error) {
	for _, rule := range p.rules.Paths {
		dir := strings.ReplaceAll(rule, userMark, p.owner)
		overlaps := func(own string) bool {
			_, above := within(dir, own)
			_, below := within(own, dir)
			return above || below
		}
		if name, ok := within(dir, path); ok && p.owner != "" && !slices.ContainsFunc(p.rules.Own, overlaps) {
			return rule, name, nil
		}
	}
	return "", "", &Error{path, "allow.paths"}
}

// Path returns an [*Error] unless the broker may use a path. It goes by the name alone, so whatever is
// then done must be done through [Policy.Reach] or [Policy.FS].
func (p Policy) Path(path string) (err error) {
	if !p.free {
		_, _, err = p.rule(path)
	}
	return err
}

// Root is what is needed of an [os.Root].
type Root interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	MkdirAll(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
	Close() error
}

// Reach opens the allowed folder that a path is in, and returns the path's name there. No link leads out of it.
func (p Policy) Reach(path string) (Root, string, error) {
	if p.free {
		return anywhere{}, path, nil
	}
	rule, name, err := p.rule(path)
	if err != nil {
		return nil, "", err
	}
	// From {user} on, the folders may be the user's own, who could put a link in place of one.
	fixed, personal := rule, ""
	if i := strings.Index(rule, userMark); i >= 0 {
		i = strings.LastIndexByte(rule[:i], '/') + 1
		fixed, personal = rule[:i], strings.ReplaceAll(rule[i:], userMark, p.owner)
	}
	root, err := os.OpenRoot(fixed)
	for _, step := range segments(personal) {
		if err == nil {
			root, err = descend(root, step)
		}
	}
	if err != nil {
		return nil, "", err
	}
	return root, name, nil
}

// descend trades a root for a folder in it that is no link.
func descend(root *os.Root, name string) (*os.Root, error) {
	defer root.Close()
	named, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	inner, err := root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := inner.Stat("."); err != nil || !os.SameFile(named, opened) {
		inner.Close()
		return nil, cmp.Or[error](err, &fs.PathError{Op: "open", Path: filepath.Join(root.Name(), name), Err: errors.New("it is a link, and must be a folder")})
	}
	return inner, nil
}

// anywhere is the root of the broker's own account, whose links may lead where they like.
type anywhere struct{}

func (anywhere) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (anywhere) Stat(name string) (fs.FileInfo, error)        { return os.Stat(name) }
func (anywhere) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (anywhere) Rename(from, to string) error                 { return os.Rename(from, to) }
func (anywhere) Remove(name string) error                     { return os.Remove(name) }
func (anywhere) Close() error                                 { return nil }

// FS returns what the policy allows of a folder. "." is the path itself, even if that is a file.
func (p Policy) FS(path string) fs.StatFS { return view{p, path} }

type view struct {
	policy Policy
	path   string
}

func (v view) Open(name string) (fs.File, error) {
	root, name, err := v.policy.Reach(filepath.Join(v.path, name))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a pipe would wait for its writer
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (v view) Stat(name string) (fs.FileInfo, error) {
	root, name, err := v.policy.Reach(filepath.Join(v.path, name))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.Stat(name)
}
