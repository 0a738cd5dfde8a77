package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Server is how to reach a shared broker.
type Server struct {
	// URL is https, or http for this machine's loopback addresses. It may be several, with commas between:
	// after one has failed to answer, the next call goes to the next.
	URL string
	// Token returns the bearer token. It is called for each request, so that it can renew one.
	Token func(context.Context) (string, error)
	// TLS says whom to trust. With nil, it is the system's authorities.
	TLS *tls.Config
	// Transport, if it is set, makes the requests in place of the network.
	Transport http.RoundTripper
}

// StaticToken is a [Server.Token] that never changes.
func StaticToken(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}

// Loopback reports whether a host's name or address can only mean this machine.
func Loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Remote returns a client of a shared broker.
func Remote(s Server) (*Client, error) {
	var bases []string
	for base := range strings.SplitSeq(s.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(base))
		switch {
		case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(base, "?#"):
			return nil, errors.New("want a server's address, such as https://berth.example.org:7443")
		case u.Scheme == "http" && !Loopback(u.Hostname()):
			return nil, fmt.Errorf("http would show your token to the network; use https://%s", u.Host)
		}
		bases = append(bases, strings.TrimRight(u.String(), "/"))
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: s.TLS, TLSHandshakeTimeout: 20 * time.Second, DisableCompression: true,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{http: &http.Client{Transport: cmp.Or[http.RoundTripper](s.Transport, transport), CheckRedirect: stay}, bases: bases, token: s.Token}, nil
}

// sign adds the bearer token to a request.
func (c *Client) sign(req *http.Request) error {
	if c.token == nil {
		return nil
	}
	token, err := c.token(req.Context())
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}
