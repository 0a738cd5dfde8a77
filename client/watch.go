package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
)

// Watch yields a job as it is now, and again whenever it changes, until it has ended. An error is
// the last thing yielded.
func (c *Client) Watch(ctx context.Context, id string) iter.Seq2[Job, error] {
	return watch(ctx, c, jobPath(id), "job", func(job Job) bool { return job.State.Final() })
}

// watch yields the server-sent events of one kind, up to a final one.
func watch[T any](ctx context.Context, c *Client, path, kind string, final func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		events, err := c.open(ctx, http.MethodGet, path+"/watch", nil)
		if err != nil {
			yield(*new(T), err)
			return
		}
		defer events.Close()
		for r := bufio.NewReader(events); ; {
			v, err := next[T](r, kind)
			if !yield(v, err) || err != nil || final(v) {
				return
			}
		}
	}
}

// next reads server-sent events up to the next of a kind.
func next[T any](r *bufio.Reader, kind string) (v T, err error) {
	var event string
	for {
		line, err := r.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return v, ErrUnavailable
		} else if err != nil {
			return v, err
		}
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case field == "event":
			event = value
		case field == "data" && event == kind:
			return v, json.Unmarshal([]byte(value), &v)
		case field == "data" && event == "stopping":
			return v, ErrStopped
		case field == "data" && event == "problem":
			problem := &Error{}
			return v, cmp.Or(json.Unmarshal([]byte(value), problem), problem.classify())
		}
	}
}

// Wait returns a job once it has ended.
func (c *Client) Wait(ctx context.Context, id string) (job Job, err error) {
	for job, err = range c.Watch(ctx, id) {
		continue
	}
	return job, err
}

// Stream is a job's standard output or standard error.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// LogOptions selects part of a job's output.
type LogOptions struct {
	Stream Stream // empty for Stdout
	Offset int64  // how many bytes to skip
	Follow bool   // carry on until the job has ended
	Task   *int   // only this one of an array's
}

// Logs copies a job's output to w, and returns how many bytes that was, also with an error: add them
// to the offset to carry on.
func (c *Client) Logs(ctx context.Context, id string, w io.Writer, opts LogOptions) (int64, error) {
	path := fmt.Sprintf("%s/logs?stream=%s&offset=%d&follow=%t", jobPath(id), cmp.Or(opts.Stream, Stdout), opts.Offset, opts.Follow)
	if opts.Task != nil {
		path += fmt.Sprint("&task=", *opts.Task)
	}
	output, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return 0, err
	}
	defer output.Close()
	return io.Copy(w, output)
}

// Stopping is the last event of a watch when the broker has been told to stop.
type Stopping struct{}
