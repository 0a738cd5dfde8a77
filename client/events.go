package client

import (
	"context"
	"net/url"
	"strconv"
)

// FeedEvent is an event among those of all jobs and slots.
type FeedEvent struct {
	Seq     int64   `json:"seq" doc:"It grows with each event"`
	User    string  `json:"user"`
	Subject *string `json:"subject" doc:"The id of its job or its slot"`
	Name    *string `json:"name"`
	Event
}

// Feed is some events, oldest first.
type Feed struct {
	Events []FeedEvent `json:"events"`
}

// FeedOptions selects events.
type FeedOptions struct {
	User  string // for an operator: whose, or "*" for everybody's
	After int64  // the Seq of the last that is known; 0 for the latest, and -1 for the first
	Limit int    // 0 for the broker's default
	Wait  bool   // for one to come, if there is none; it gives up after half a minute
}

// Events returns the caller's events.
func (c *Client) Events(ctx context.Context, opts FeedOptions) (Feed, error) {
	query := url.Values{"user": {opts.User}, "after": {strconv.FormatInt(opts.After, 10)}, "wait": {strconv.FormatBool(opts.Wait)}}
	if opts.Limit != 0 {
		query.Set("limit", strconv.Itoa(opts.Limit))
	}
	return get[Feed](ctx, c, "/events", query)
}

// Notification is what a webhook is sent, and what a command reads.
type Notification struct {
	// ID is the same if the notification is repeated.
	ID       string  `json:"id"`
	Topic    string  `json:"topic"`
	User     string  `json:"user"`
	Subject  *string `json:"subject"` // the id of its job or its slot
	Name     *string `json:"name"`
	State    *string `json:"state"`
	Site     *string `json:"site"`
	ExitCode *int    `json:"exit_code"`
	Event
}

// WebhookSecret is what a user's webhooks are signed with.
type WebhookSecret struct {
	Secret string `json:"secret"`
}

// WebhookSecret returns the caller's.
func (c *Client) WebhookSecret(ctx context.Context) (WebhookSecret, error) {
	return get[WebhookSecret](ctx, c, "/webhook-secret", nil)
}
