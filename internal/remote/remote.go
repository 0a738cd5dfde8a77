// Package remote reads and writes what URLs name: on web servers, in S3 and on this machine.
// Its errors hold no credentials and no URL's query.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/platform"
)

const (
	// stallTimeout is how long a connection may carry nothing.
	stallTimeout = 2 * time.Minute
	maxRedirects = 10
	tries        = 4
)

// Client makes all of a broker's requests for its jobs' files.
type Client struct {
	transport *http.Transport
	pause     time.Duration // before the second try; it doubles
}

// New returns a client.
func New() *Client {
	// With compression, a .gz file that is served as an encoding would arrive unpacked.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dial, DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second}
	return &Client{transport: transport, pause: time.Second}
}

func checkRedirect(r *http.Request, via []*http.Request) error {
	r.Header.Del("Referer") // it has the last URL's query
	switch last := via[len(via)-1]; {
	case len(via) > maxRedirects:
		return refusef("it redirects more than %d times", maxRedirects)
	case last.URL.Scheme == "https" && r.URL.Scheme != "https":
		return refusef("it redirects to %s, which is not encrypted", Redact(r.URL.String()))
	case r.Method != last.Method: // a PUT would turn into a GET, and seem to succeed
		return refusef("it redirects to %s; give that URL", Redact(r.URL.String()))
	}
	return nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watched{conn}, nil
}

// watched is a connection that fails when it stalls, however long a copy takes.
type watched struct{ net.Conn }

func (w watched) Read(p []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(stallTimeout)) // the read tells if it is closed
	return w.Conn.Read(p)
}

func (w watched) Write(p []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(stallTimeout))
	return w.Conn.Write(p)
}

// refusal is an error that another try would meet again.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// Object is one file at a place.
type Object struct {
	Name string // from the folder, with slashes; empty if the place is the file
	Size int64  // 0 if the server does not say
}

// store is one kind of place. A name is that of an Object.
type store interface {
	stat(ctx context.Context) (size int64, err error)
	list(ctx context.Context, most int) ([]Object, error)
	open(ctx context.Context, name string) (io.ReadCloser, error)
	writable(ctx context.Context) error
	put(ctx context.Context, name string, content *io.SectionReader) error
}

// Place is a file or a folder that a URL names.
type Place struct {
	store
	pause time.Duration
}

// Open returns the place of a URL, without contacting it. env is what [Access] took from the submitter's.
// The policy can refuse the URL, and each that is then requested: a redirect's, or an S3 endpoint's.
func (c *Client) Open(policy allow.Policy, raw string, env platform.Env) (*Place, error) {
	u, err := Parse(raw)
	if err == nil {
		err = policy.URL(u)
	}
	if err != nil {
		return nil, err
	}
	p := &Place{pause: c.pause}
	switch u.Scheme {
	case "s3":
		p.store, err = openBucket(policy, u, env, c.transport)
	case "file":
		p.store = disk{policy, u.Path}
	default:
		p.store = web{u, &http.Client{Transport: policy.Transport(c.transport), CheckRedirect: checkRedirect}}
	}
	return p, err
}

// Objects returns the file that the place is, or the files under it, of which there may be so many. It
// tries once, since a user may be waiting.
func (p *Place) Objects(ctx context.Context, folder bool, most int) ([]Object, error) {
	if !folder {
		size, err := p.stat(ctx)
		return []Object{{Size: size}}, plain(err)
	}
	objects, err := p.list(ctx, most+1)
	switch {
	case err != nil:
		return nil, plain(err)
	case len(objects) > most:
		return nil, refusef("it has more than %d files; pack them into an archive", most)
	}
	for _, o := range objects {
		if !inside(o.Name) {
			return nil, refusef("it holds %q, which is no name for a file inside a folder; rename that", o.Name)
		}
	}
	return objects, nil
}

// List is Objects for a folder, with more tries.
func (p *Place) List(ctx context.Context, most int) (objects []Object, err error) {
	err = p.retry(ctx, func() (err error) {
		objects, err = p.Objects(ctx, true, most)
		return err
	})
	return objects, err
}

// Writable returns why nothing could be put at the place, as far as that shows without writing.
func (p *Place) Writable(ctx context.Context) error { return plain(p.writable(ctx)) }

// Get copies an object to a file, durably.
func (p *Place) Get(ctx context.Context, name, path string) error {
	return p.retry(ctx, func() error {
		from, err := p.open(ctx, name)
		if err != nil {
			return err
		}
		defer from.Close()
		return Save(path, from)
	})
}

// Put copies a file to an object.
func (p *Place) Put(ctx context.Context, name, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return p.retry(ctx, func() error { return p.put(ctx, name, io.NewSectionReader(f, 0, info.Size())) })
}

func (p *Place) retry(ctx context.Context, try func() error) error {
	for n := 0; ; n++ {
		err := plain(try())
		_, refused := errors.AsType[refusal](err)
		_, barred := errors.AsType[*allow.Error](err)
		if _, here := errors.AsType[*os.PathError](err); err == nil || refused || barred || here || n == tries-1 {
			return err
		}
		select {
		case <-time.After(p.pause << n):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// plain takes the URL out of an error.
func plain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return plain(failed.Err)
	}
	return err
}

// statusError tells of a server's answer. It leaves out the body, which may repeat the request.
func statusError(status int, what, remedy string) error {
	msg := fmt.Sprintf("the server answers %d %s", status, what)
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return errors.New(msg)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return refusef("%s; %s", msg, remedy)
	}
	return refusef("%s; check the URL", msg)
}
