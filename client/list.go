package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Filter narrows a list of jobs or slots. A field that is zero lets all through.
type Filter struct {
	User         string // for an operator: whose, or "*" for everybody's
	Name         string // a glob
	Site         string // where it ran, or runs
	Slot         string
	Pool         string
	Since, Until time.Time // when it was submitted
}

// ListOptions selects a page of jobs.
type ListOptions struct {
	States []JobState // empty for any
	Filter
	Before string // the Next of the page before
	Limit  int    // 0 for the broker's default
}

// Jobs returns a page of jobs, newest first.
func (c *Client) Jobs(ctx context.Context, opts ListOptions) (JobList, error) {
	return call[JobList](ctx, c, http.MethodGet, "/jobs?"+pageQuery(opts.States, opts.Filter, opts.Before, opts.Limit), nil)
}

// SlotListOptions selects a page of booked slots.
type SlotListOptions struct {
	States []SlotState // empty for any
	Filter
	Before string // the Next of the page before
	Limit  int    // 0 for the broker's default
}

// Slots returns a page of booked slots, newest first.
func (c *Client) Slots(ctx context.Context, opts SlotListOptions) (SlotList, error) {
	return call[SlotList](ctx, c, http.MethodGet, "/slots?"+pageQuery(opts.States, opts.Filter, opts.Before, opts.Limit), nil)
}

func pageQuery[State ~string](states []State, f Filter, before string, limit int) string {
	names := make([]string, len(states))
	for i, state := range states {
		names[i] = string(state)
	}
	query := url.Values{"state": {strings.Join(names, ",")}, "user": {f.User}, "name": {f.Name}, "site": {f.Site}, "slot": {f.Slot}, "pool": {f.Pool}, "before": {before}}
	setTimes(query, f.Since, f.Until)
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return query.Encode()
}

func setTimes(query url.Values, since, until time.Time) {
	for name, t := range map[string]time.Time{"since": since, "until": until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
}

// Counts is how many jobs are in each state. An array counts once.
type Counts struct {
	Jobs map[JobState]int `json:"jobs"`
}

// Counts counts the caller's jobs. An operator may name another user, or "*".
func (c *Client) Counts(ctx context.Context, user string) (Counts, error) {
	return get[Counts](ctx, c, "/counts", url.Values{"user": {user}})
}
