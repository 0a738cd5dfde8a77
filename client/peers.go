package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// This file is what one broker says to another. Each call needs the role peer.

// PeerOffer is what a broker lends its caller, over all its sites.
type PeerOffer struct {
	Name         string     `json:"name" doc:"The broker's own, which is random"`
	Lent         Partition  `json:"lent"`
	Slurm        bool       `json:"slurm" doc:"Scripts can call srun at one of its sites"`
	Capabilities []string   `json:"capabilities"`
	Price        Price      `json:"price" doc:"The highest"`
	Slowdown     float64    `json:"slowdown" doc:"The mean of its sites', by their cores"`
	Jobs         []Handover `json:"jobs" doc:"The caller's that are not over"`
}

// Handing is a job for a peer.
type Handing struct {
	Tag    string          `json:"tag" maxLength:"100" minLength:"1" doc:"A repeat is ignored, and one that was withdrawn is refused"`
	Upload string          `json:"upload,omitempty"`
	Spec   json.RawMessage `json:"spec" doc:"The job as the broker keeps it, with its origin"`
}

// Handover is what has become of a job that was handed over.
type Handover struct {
	Tag      string   `json:"tag"`
	ID       string   `json:"id" doc:"At the peer"`
	State    JobState `json:"state" doc:"It is final only once the bill is"`
	Reason   string   `json:"reason"`
	Site     string   `json:"site"`
	Cause    string   `json:"cause" doc:"Why it ended; empty if it has not, never started, or is lost"`
	ExitCode int      `json:"exit_code"`

	Now       time.Time `json:"now" doc:"By the peer's clock"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	UsedCoreMS int64  `json:"used_core_ms"`
	UsedGPUMS  int64  `json:"used_gpu_ms"`
	IdleCoreMS int64  `json:"idle_core_ms"`
	IdleGPUMS  int64  `json:"idle_gpu_ms"`
	Cost       string `json:"cost"`

	Notices           []string `json:"notices"`
	ResultsIncomplete bool     `json:"results_incomplete"`
}

// Withdrawal answers the withdrawal of a job.
type Withdrawal struct {
	Known   bool `json:"known" doc:"The job had arrived"`
	Claimed bool `json:"claimed" doc:"It may have started. Otherwise it never will"`
}

func handoverPath(tag string) string { return "/peer/jobs/" + url.PathEscape(tag) }

// PeerOffer returns what the broker lends.
func (c *Client) PeerOffer(ctx context.Context) (PeerOffer, error) {
	return get[PeerOffer](ctx, c, "/peer/offer", nil)
}

// HandOver gives the broker a job. One with a set time is taken only if its odds can be had.
func (c *Client) HandOver(ctx context.Context, job Handing) (Handover, error) {
	return post[Handover](ctx, c, "/peer/jobs", job)
}

// Handover returns what has become of a job. While it is in the state unless, the answer waits a few seconds.
func (c *Client) Handover(ctx context.Context, tag string, unless JobState) (Handover, error) {
	return get[Handover](ctx, c, handoverPath(tag), url.Values{"unless": {string(unless)}})
}

// Withdraw takes a job back unless it has started, whether or not it has arrived.
func (c *Client) Withdraw(ctx context.Context, tag string) (Withdrawal, error) {
	return call[Withdrawal](ctx, c, http.MethodPost, handoverPath(tag)+"/withdraw", nil)
}

// DropFiles removes the inputs and the results of a job that has ended.
func (c *Client) DropFiles(ctx context.Context, tag string) (Handover, error) {
	return call[Handover](ctx, c, http.MethodDelete, handoverPath(tag)+"/files", nil)
}
