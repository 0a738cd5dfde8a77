// Package config reads and edits config.yaml.
//
// A mistake in the file is a [*model.InvalidError] that names the line and the remedy. Edits change
// only the lines of the site in question, so the user's comments and layout stay as they were.
package config

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// Config is the settings, validated and with their defaults filled in.
type Config struct {
	Sites    []Site // never empty
	Links    []model.Link
	Strategy model.Strategy
	Notify   []Subscriber
	SMTP     SMTP

	// The rest is for a shared broker.
	Listen   Listen
	Database string // a URL of PostgreSQL, which may hold a password
	Files    string // the folder of the jobs' files, if that is not the state folder
	KeyFile  string // of the key that seals credentials, if that is not in the state folder
	OIDC     OIDC
	Allow    allow.Rules
	Limits   Limits
	Quotas   model.Quotas
}

// Load reads the file at path. A missing file is the same as an empty one.
func Load(path string) (Config, error) {
	data, err := read(path)
	if err != nil {
		return Config{}, err
	}
	return Parse(path, data)
}

func read(path string) ([]byte, error) {
	data, err := yamldoc.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, yamldoc.Unreadable(path, "a file of settings", err)
	}
	return data, nil
}

// Parse reads the contents of a config.yaml, which its errors call file. With no sites in it, this
// machine is the one site.
func Parse(file string, data []byte) (Config, error) {
	doc, err := parseDocument(file, data)
	if err != nil {
		return Config{}, err
	}
	if len(doc.Sites) == 0 {
		doc.Sites = []Site{Site{Name: "local", Kind: KindLocal, Implicit: true}.withDefaults()}
	}
	return doc.Config, nil
}

// Site returns the site with the given name.
func (c Config) Site(name string) (Site, bool) {
	i := indexOf(c.Sites, name)
	if i < 0 {
		return Site{}, false
	}
	return c.Sites[i], true
}

// Called returns the site with the given name, or the machines of the pool that has it.
func (c Config) Called(name string) []Site { return called(c.Sites, name) }

func called(sites []Site, name string) []Site {
	return slices.DeleteFunc(slices.Clone(sites), func(s Site) bool { return !s.Called(name) })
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
