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
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/berth/berth/internal/home"
)

// Errors about the broker itself.
var (
	// ErrUnavailable means that no broker answered, or that it went away in the middle of a call.
	ErrUnavailable = errors.New("the broker is not running")
	// ErrStopped means that the broker was told to stop during a watch. Jobs carry on without it.
	ErrStopped = errors.New("the broker was stopped")
)

// The types of problem that callers may want to tell apart.
const (
	ProblemInvalid   = "urn:berth:invalid"
	ProblemNoQueue   = "urn:berth:no-queue"
	ProblemOdds      = "urn:berth:short-odds"
	ProblemNotFound  = "urn:berth:not-found"
	ProblemSignIn    = "urn:berth:sign-in"
	ProblemForbidden = "urn:berth:forbidden"
	ProblemTooLarge  = "urn:berth:too-large"
	ProblemStopping  = "urn:berth:stopping"
	ProblemTooFast   = "urn:berth:too-fast"
)

// Error is a request that the broker turned down, as an RFC 9457 problem.
type Error struct {
	Type   string `json:"type"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	// With short odds, Probability is what they are, and Offers what can be had instead.
	Probability *float64 `json:"probability,omitempty"`
	Offers      []Offer  `json:"offers,omitzero"`
}

func (e *Error) Error() string { return e.Detail }

// classify tells a broker that is away from one that has said no.
func (e *Error) classify() error {
	switch {
	case e.Type == ProblemStopping:
		return ErrStopped
	case e.Status > http.StatusInternalServerError:
		return fmt.Errorf("%w: %s", ErrUnavailable, e.Detail)
	}
	return e
}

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
	return &Client{http: &http.Client{Transport: &http.Transport{DialContext: dial, DisableCompression: true}}, bases: []string{"http://berth"}}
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

// Broker describes the running broker.
func (c *Client) Broker(ctx context.Context) (Broker, error) {
	return call[Broker](ctx, c, http.MethodGet, "/broker", nil)
}

// Stop asks the broker to stop. Jobs carry on without it.
func (c *Client) Stop(ctx context.Context) (Stopped, error) {
	return call[Stopped](ctx, c, http.MethodPost, "/broker/stop", nil)
}

// Reload has the broker take up its settings, and returns what is wrong with them.
func (c *Client) Reload(ctx context.Context) (Broker, error) {
	return call[Broker](ctx, c, http.MethodPost, "/broker/reload", nil)
}

// Submit submits a job. Once it has returned, the job survives any crash.
func (c *Client) Submit(ctx context.Context, spec JobSpec) (Submission, error) {
	return post[Submission](ctx, c, "/jobs", spec)
}

// Job returns a job.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodGet, jobPath(id), nil)
}

// Explain returns a job with its history.
func (c *Client) Explain(ctx context.Context, id string) (Explanation, error) {
	return call[Explanation](ctx, c, http.MethodGet, jobPath(id)+"/explanation", nil)
}

// Cancel asks for a job to be ended, and returns it as it then is. A job that has ended stays as it is.
// If it repeats, its later occurrences are cancelled too: [Client.Skip] leaves those.
func (c *Client) Cancel(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, jobPath(id)+"/cancel", nil)
}

// Sites returns the sites. With survey it first gives those that have not been seen lately a few
// seconds to answer.
func (c *Client) Sites(ctx context.Context, survey bool) (SiteList, error) {
	return call[SiteList](ctx, c, http.MethodGet, "/sites?survey="+strconv.FormatBool(survey), nil)
}

// Reconnect contacts a site now, whatever has failed before, and returns it once it has answered or failed.
func (c *Client) Reconnect(ctx context.Context, name string) (Site, error) {
	return call[Site](ctx, c, http.MethodPost, sitePath(name)+"/reconnect", nil)
}

func jobPath(id string) string { return "/jobs/" + url.PathEscape(id) }

func sitePath(name string) string { return "/sites/" + url.PathEscape(name) }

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

func unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
