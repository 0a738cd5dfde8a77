// Package client is the Go client of Berth's HTTP API, and holds the API's types.
//
// [Local] connects to the user's own broker, which any berth command starts:
//
//	c, err := client.Local()
//	…
//	sub, err := c.Submit(ctx, client.JobSpec{Command: []string{"./train"}, Cores: 8, SubmitDir: dir})
//	…
//	job, err := c.Wait(ctx, sub.ID)
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/home"
)

// Client calls a broker. It is safe for concurrent use.
type Client struct {
	http  *http.Client
	bases []string                              // of servers that stand in for each other
	turn  atomic.Uint32                         // the one that is asked
	token func(context.Context) (string, error) // nil on a Unix socket
}

// New returns a client of the broker that listens on a Unix socket.
func New(socket string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	transport := &http.Transport{DialContext: dial, DisableCompression: true, IdleConnTimeout: 30 * time.Second}
	return &Client{http: &http.Client{Transport: transport}, bases: []string{"http://berth"}}
}

// Local returns a client of the user's own broker, found as the berth command finds it.
func Local() (*Client, error) {
	h, err := home.Find(os.Getenv)
	if err != nil {
		return nil, err
	}
	socket, err := h.Socket()
	return New(socket), err
}

// Close releases the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// body is what a request carries.
type body struct {
	mediaType string
	content   io.Reader
}

func get[Result any](ctx context.Context, c *Client, path string, query url.Values) (Result, error) {
	return call[Result](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
}

func post[Result, Sent any](ctx context.Context, c *Client, path string, spec Sent) (result Result, err error) {
	data, err := json.Marshal(spec)
	if err != nil {
		return result, err
	}
	return call[Result](ctx, c, http.MethodPost, path, &body{"application/json", bytes.NewReader(data)})
}

func call[Result any](ctx context.Context, c *Client, method, path string, sent *body) (result Result, err error) {
	reply, err := c.open(ctx, method, path, sent)
	if err != nil {
		return result, err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(data, &result)
}

// open makes a request, and returns the body of a reply that is no error.
func (c *Client) open(ctx context.Context, method, path string, sent *body) (io.ReadCloser, error) {
	var content io.Reader
	if sent != nil {
		content = sent.content
	}
	turn := c.turn.Load()
	req, err := http.NewRequestWithContext(ctx, method, c.bases[int(turn)%len(c.bases)]+"/api/v1"+path, content)
	if err == nil {
		err = c.sign(req)
	}
	if err != nil {
		return nil, err
	}
	if sent != nil {
		req.Header.Set("Content-Type", sent.mediaType)
	}
	resp, err := c.http.Do(req)
	if ctx.Err() == nil && (err != nil || resp.StatusCode > http.StatusInternalServerError) {
		c.turn.CompareAndSwap(turn, turn+1)
	}
	if err != nil {
		return nil, unavailable(ctx, err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return replyBody{ctx, resp.Body}, nil
	}
	defer resp.Body.Close()
	problem := &Error{Status: resp.StatusCode, Detail: "the broker answered " + resp.Status}
	_ = json.NewDecoder(resp.Body).Decode(problem) // the status has to do for a body that is no problem
	return nil, problem.classify()
}

// replyBody turns a reply that breaks off into ErrUnavailable.
type replyBody struct {
	ctx context.Context
	io.ReadCloser
}

func (b replyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unavailable(b.ctx, err)
	}
	return n, err
}
