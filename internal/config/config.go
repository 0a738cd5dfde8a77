// Package config reads and edits config.yaml.
//
// A mistake in the file is a [*model.InvalidError] that names the line and the remedy. Edits change
// only the lines of the site in question, so the user's comments and layout stay as they were.
package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/berth/berth/internal/model"
)

// Config is the settings, validated and with their defaults filled in.
type Config struct {
	Sites []Site // never empty
}

// Load reads the file at path. A missing file is the same as an empty one.
func Load(path string) (Config, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Parse(path, nil)
	}
	if err != nil {
		return Config{}, unreadable(path, err)
	}
	defer f.Close()
	data, err := read(f)
	if err != nil {
		return Config{}, unreadable(path, err)
	}
	return Parse(path, data)
}

// Parse reads the contents of a config.yaml, which its errors call file. With no sites in it, this
// machine is the one site.
func Parse(file string, data []byte) (Config, error) {
	doc, err := parseDocument(file, data)
	if err != nil {
		return Config{}, err
	}
	if len(doc.sites) == 0 {
		return Config{Sites: []Site{Site{Name: "local", Kind: KindLocal, Implicit: true}.withDefaults()}}, nil
	}
	return Config{Sites: doc.sites}, nil
}

// Site returns the site with the given name.
func (c Config) Site(name string) (Site, bool) {
	i := indexOf(c.Sites, name)
	if i < 0 {
		return Site{}, false
	}
	return c.Sites[i], true
}

// Plugins returns the options that any site's plugins add to sbatch, sorted and each once.
func (c Config) Plugins() []string {
	var names []string
	for _, s := range c.Sites {
		names = append(names, s.PluginOptions...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func indexOf(sites []Site, name string) int {
	return slices.IndexFunc(sites, func(s Site) bool { return s.Name == name })
}

// read takes one byte more than is allowed, which is enough for the parser to refuse the file.
func read(r io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, maxSize+1))
}

func unreadable(path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return &model.InvalidError{File: path, Msg: err.Error() + ": want a file of settings that you can read"}
}
