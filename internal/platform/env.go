// Package platform holds what Berth needs of the operating system that the standard library lacks,
// for Linux and macOS.
package platform

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Env is a process environment, as K=V. Later entries override earlier ones.
type Env []string

// Get returns the value of a variable, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// With returns a copy of e with more entries.
func (e Env) With(entries ...string) Env { return slices.Concat(e, entries) }

// Without returns a copy of e without the entries that start with any of the prefixes.
func (e Env) Without(prefixes ...string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(entry, p) })
	})
}

// Distinct returns a copy of e without the entries that later ones override.
func (e Env) Distinct() (distinct Env) {
	seen := make(map[string]bool, len(e))
	for _, entry := range slices.Backward(e) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], distinct = true, append(distinct, entry)
		}
	}
	slices.Reverse(distinct)
	return distinct
}

// LookPath finds a program as a shell in dir would with this PATH. exec.LookPath can only use the
// PATH of the calling process.
func LookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	if path == "" {
		path = "/usr/local/bin:/usr/bin:/bin"
	}
	for _, folder := range filepath.SplitList(path) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		file := filepath.Join(folder, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return file, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}

// Quote returns s as one word of a POSIX shell.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Shell returns the path of bash, or of sh in an image that has none.
func Shell() string {
	for _, name := range []string{"/bin/bash", "bash"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "/bin/sh"
}
