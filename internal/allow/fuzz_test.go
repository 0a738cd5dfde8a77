package allow

import (
	"net/url"
	"path/filepath"
	"slices"
	"testing"
)

// FuzzRules checks that a rule that is read is a plain one, and that a prefix never admits another host.
func FuzzRules(f *testing.F) {
	f.Add("https://data.example.org/a/{user}/", "https://data.example.org:443/a/ann/..;/b")
	f.Add("/data/{user}/../x", "s3://lab/x")
	f.Fuzz(func(t *testing.T, rule, address string) {
		if dir, err := ParseFolder(rule); err == nil && (!filepath.IsAbs(dir) || dir != filepath.Clean(dir)) {
			t.Errorf("the folder is %q", dir)
		}
		prefix, err := ParsePrefix(rule)
		u, bad := url.Parse(address)
		if err != nil || bad != nil || u.Scheme == "file" {
			return
		}
		if slices.Contains(prefix.segments, "..") {
			t.Errorf("the prefix has the path %q", prefix.segments)
		}
		if (Policy{rules: Rules{URLs: []Prefix{prefix}}, owner: "ann"}).URL(u) == nil && originOf(u) != prefix.origin {
			t.Errorf("%s is admitted", u)
		}
	})
}
