package client

import (
	"context"
	"net/url"
)

// PruneOptions says what to remove.
type PruneOptions struct {
	User       string   `json:"-"` // for an operator: whose, or "*" for everybody's
	IDs        []string `json:"ids,omitempty" doc:"Jobs and slots to remove whatever their age. A slot's jobs go with it."`
	OlderThanS *float64 `json:"older_than_s,omitempty" minimum:"0" maximum:"315360000" doc:"Without ids, how long ago they must have ended; by default 30 days"`
	Force      bool     `json:"force,omitempty" doc:"Also those whose results may exist only at a site, and those of a site that was removed"`
	DryRun     bool     `json:"dry_run,omitempty" doc:"Remove nothing, and contact no site"`
}

// Pruned is what was removed, or in a dry run would have been.
type Pruned struct {
	DryRun bool     `json:"dry_run"`
	Jobs   []string `json:"jobs"`
	Slots  []string `json:"slots" doc:"Booked slots"`
	Kept   []Kept   `json:"kept"`
}

// Kept is a job or a slot that was named, or is old enough, and stays.
type Kept struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	Failed bool   `json:"failed" doc:"Its files could not be removed"`
}

// Prune removes jobs and slots that have ended, with their logs and their folders at the sites.
func (c *Client) Prune(ctx context.Context, opts PruneOptions) (Pruned, error) {
	return post[Pruned](ctx, c, "/prune?user="+url.QueryEscape(opts.User), opts)
}
