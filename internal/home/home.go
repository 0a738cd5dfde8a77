// Package home finds the folders that Berth keeps a user's files in, and sees to it that one broker
// at a time uses them.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Home is where Berth keeps its files. Both paths are absolute, and neither need exist yet.
type Home struct {
	ConfigFile string
	State      string // a folder
	Database   string // a URL that goes before the one in the settings
}

// Resolve returns the path that a setting names: a relative one starts from the folder of config.yaml.
func (h Home) Resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(h.ConfigFile), path)
}

// Files returns the folder of the jobs' files, given the setting that may name one.
func (h Home) Files(setting string) string { return cmp.Or(h.Resolve(setting), h.State) }

// isShared reports whether other hosts may see a folder. Tests, which can't mount NFS, replace it.
var isShared = func(dir string) bool { return platform.NetworkFilesystem(dir) != "" }

// Find returns the folder that BERTH_HOME names, or else the user's XDG folders.
func Find(getenv func(string) string) (Home, error) {
	if dir := getenv("BERTH_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return Home{}, fmt.Errorf("BERTH_HOME: %w", err)
		}
		return Home{ConfigFile: filepath.Join(dir, "config.yaml"), State: dir}, nil
	}
	xdg := func(variable, fallback string) string {
		// The XDG specification has relative paths ignored.
		if dir := getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "berth")
		}
		return filepath.Join(getenv("HOME"), fallback, "berth")
	}
	home := Home{
		ConfigFile: filepath.Join(xdg("XDG_CONFIG_HOME", ".config"), "config.yaml"),
		State:      xdg("XDG_STATE_HOME", ".local/state"),
	}
	if !filepath.IsAbs(home.ConfigFile) || !filepath.IsAbs(home.State) {
		return Home{}, model.Invalidf("HOME is not set to an absolute path: set it, or set BERTH_HOME to a folder for Berth's files")
	}
	return home, nil
}
