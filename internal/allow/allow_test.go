package allow

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestURLsCompareByTheirParts(t *testing.T) {
	var rules Rules
	for _, s := range []string{"https://Data.example.org/pub", "s3://lab/{user}/", "http://hooks.example.org:8080"} {
		prefix, err := ParsePrefix(s)
		must(t, err)
		rules.URLs = append(rules.URLs, prefix)
	}
	for raw, want := range map[string]bool{
		"https://data.example.org/pub":                 true,
		"https://DATA.example.org:443/pub/a/../b?x":    true,
		"s3://lab/u1/a":                                true,
		"http://hooks.example.org:8080/any":            true,
		"http://hooks.example.org/any":                 false,
		"http://data.example.org/pub":                  false,
		"https://data.example.org/public?SECRET":       false,
		"https://data.example.org.example.net/pub":     false,
		"https://data.example.org:SECRET@example.net/": false,
		"https://data.example.org/pub/../x":            false,
		"https://data.example.org/pub/%2e%2e/x":        false,
		"https://data.example.org/pub/..%2fx":          false,
		"https://data.example.org/pub/..;/x":           false,
		"https://data.example.org/pub/..%5cx":          false,
		"https://data.example.org/x/../pub/a":          false,
		"s3://lab/u2/a":                                false,
		"s3://lab/u1/../u2/a":                          false,
		"file:///pub":                                  false,
	} {
		u, err := url.Parse(raw)
		must(t, err)
		if err := rules.For("u1").URL(u); (err == nil) != want || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", raw, err)
		}
		if (Rules{}).For("u1").URL(u) == nil || (Rules{}).For(model.LocalUser).URL(u) != nil {
			t.Errorf("%s: with no rules, want it for the broker's own account alone", raw)
		}
	}
	for _, s := range []string{"example.org", "https://*.example.org", "https://u:p@example.org", "file:///data", "s3://lab/{name}"} {
		if _, err := ParsePrefix(s); err == nil {
			t.Errorf("%s was taken", s)
		}
	}
}

func TestLinksDoNotLeaveAFolder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"u1/in/file", "u1/beside", "u2/in/file", "broker/in/state/file"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(t, os.Mkdir(filepath.Join(dir, "u3"), 0o700))
	for link, to := range map[string]string{"u1/in/near": "file", "u1/in/up": "../beside", "u1/in/far": dir + "/u2/in", "u3/in": "../u2/in", "u4": "u2"} {
		must(t, os.Symlink(to, filepath.Join(dir, link)))
	}
	rules := Rules{Paths: []string{dir + "/{user}/in"}, Own: []string{dir + "/broker/in/state"}}
	for _, c := range []struct {
		owner, path string
		want        bool
	}{
		{"u1", "u1/in/file", true}, {"u1", "u1/in/near", true}, {model.LocalUser, "u1/in/far/file", true},
		{"u1", "u1/in/up", false}, {"u1", "u1/in/far/file", false}, {"u1", "u1/in/../beside", false}, {"u1", "u2/in/file", false},
		{"u3", "u3/in/file", false}, {"u4", "u4/in/file", false}, {"broker", "broker/in/state/file", false},
	} {
		if _, err := fs.ReadFile(rules.For(c.owner).FS(dir+"/"+c.path), "."); (err == nil) != c.want {
			t.Errorf("%s reads %s: got %v", c.owner, c.path, err)
		}
	}
}
