package remote

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

// FuzzParse checks that a URL that is taken names a place, and that its password is never shown.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"https://ann@data.example.org/a%20b?sig=1#f", "s3://lab/a b?", "file://localhost/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := Parse(raw)
		if err != nil {
			return
		}
		if u.Scheme == "file" && !path.IsAbs(u.Path) || u.Scheme != "file" && u.Host == "" {
			t.Errorf("got %#v", u)
		}
		const password = "hunter2"
		if u.User = url.UserPassword("ann", password); !strings.Contains(raw, password) && strings.Contains(Redact(u.String()), password) {
			t.Errorf("%s is shown as %s", u, Redact(u.String()))
		}
	})
}
