package allow

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Prefix is a URL and all that lies under it.
type Prefix struct {
	origin   origin
	segments []string
}

type origin struct{ scheme, host, port string }

func originOf(u *url.URL) origin {
	scheme := strings.ToLower(u.Scheme)
	o := origin{scheme, strings.ToLower(u.Hostname()), u.Port()}
	switch scheme {
	case "http":
		o.port = cmp.Or(o.port, "80")
	case "https":
		o.port = cmp.Or(o.port, "443")
	}
	return o
}

// ParsePrefix reads an http, https or s3 URL, whose path may hold {user}.
func ParsePrefix(s string) (Prefix, error) {
	u, err := url.Parse(s)
	switch {
	case err == nil && u.Scheme == "file":
		return Prefix{}, errors.New("list its folder under paths instead")
	case err != nil || !slices.Contains([]string{"http", "https", "s3"}, u.Scheme) || u.Hostname() == "" || strings.Contains(u.Host, "*"):
		return Prefix{}, errors.New("want a URL with one host, such as https://data.example.org/public/ or s3://lab/{user}/")
	case u.User != nil || strings.ContainsAny(s, "?#"):
		return Prefix{}, errors.New("want only a scheme, a host and a path: no password and no query")
	}
	return Prefix{originOf(u), segments(path.Clean("/" + u.Path))}, checkMarks(u.Path)
}

func checkMarks(s string) error {
	if strings.ContainsAny(strings.ReplaceAll(s, userMark, ""), "{}") {
		return errors.New("only " + userMark + " can stand in braces")
	}
	return nil
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// URL returns an [*Error] unless the broker may use a URL.
func (p Policy) URL(u *url.URL) error {
	if p.free {
		return nil
	}
	if u.Scheme == "file" {
		return p.Path(u.Path)
	}
	at, sent, resolved := originOf(u), segments(u.Path), resolve(u.Path)
	for _, prefix := range p.rules.URLs {
		if prefix.origin == at && u.Opaque == "" && p.under(prefix, sent) && p.under(prefix, resolved) {
			return nil
		}
	}
	return &Error{u.Scheme + "://" + u.Host + u.EscapedPath(), "allow.urls"}
}

// resolve reads a path as the most lenient of servers would, to which \ is a slash and "..;x" is "..".
// Since others take it as it is sent, both readings must be allowed.
func resolve(p string) []string {
	all := segments(strings.ReplaceAll(p, `\`, "/"))
	for i := range all {
		all[i], _, _ = strings.Cut(all[i], ";")
	}
	return segments(path.Clean("/" + strings.Join(all, "/")))
}

func (p Policy) under(prefix Prefix, path []string) bool {
	n := len(prefix.segments)
	return len(path) >= n && slices.EqualFunc(prefix.segments, path[:n], func(want, got string) bool {
		return strings.ReplaceAll(want, userMark, p.owner) == got
	})
}

// Transport returns a transport that sends only what the policy allows.
func (p Policy) Transport(next http.RoundTripper) http.RoundTripper { return gate{p, next} }

type gate struct {
	policy Policy
	next   http.RoundTripper
}

func (g gate) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := g.policy.URL(r.URL); err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	return g.next.RoundTrip(r)
}
