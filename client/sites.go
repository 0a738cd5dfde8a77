package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Site is a site and what has been discovered about it.
type Site struct {
	Name       string      `json:"name"`
	Kind       string      `json:"kind"`
	SSH        *string     `json:"ssh"`
	URL        *string     `json:"url"`
	PollS      float64     `json:"poll_s"`
	State      string      `json:"state" enum:"untried,up,unavailable,unreachable,needs-login"`
	Reason     *string     `json:"reason" doc:"Why it is not up"`
	Denied     *string     `json:"denied" doc:"Why the caller may not use it"`
	Retired    bool        `json:"retired" doc:"It has left config.yaml, and its last bids are being seen out"`
	Scheduler  *string     `json:"scheduler"`
	Queues     []string    `json:"queues" doc:"Those in its settings"`
	Partitions []Partition `json:"partitions"`
	LiveBids   int         `json:"live_bids"`
	Cooling    []Verdict   `json:"cooling" doc:"Queues that are not asked for now"`
	Forecasts  Learning    `json:"forecasts"`
	Notices    []string    `json:"notices"`

	Capabilities []string      `json:"capabilities" doc:"Declared and discovered"`
	Slowdown     float64       `json:"slowdown" doc:"The mean of its recent jobs, bounded at 10 s"`
	Reliability  []Reliability `json:"reliability"`

	Pool            *string          `json:"pool" doc:"The pool of hosts that it is a machine of"`
	Security        int              `json:"security"`
	OS              *string          `json:"os"`
	Speed           float64          `json:"speed" doc:"Of its cores, beside those that time limits are stated for"`
	Price           Price            `json:"price"`
	QueuePrices     map[string]Price `json:"queue_prices" doc:"Of the queues that have their own"`
	ContractsKept   int              `json:"contracts_kept" doc:"In the last 30 days"`
	ContractsBroken int              `json:"contracts_broken" doc:"In the last 30 days"`
	Capacity        *Capacity        `json:"capacity" doc:"Null unless it signs agreements"`
}

// Reliability is how the jobs with a property have fared at a site. The counts fade by half each day.
type Reliability struct {
	Property  *string `json:"property" doc:"Null for the jobs that have none"`
	Succeeded float64 `json:"succeeded"`
	Failed    float64 `json:"failed"`
	Chance    float64 `json:"chance" doc:"That the next gets through"`
}

// Price is what a queue charges, in exact decimals.
type Price struct {
	CoreHour string `json:"core_hour" example:"0.05"`
	GPUHour  string `json:"gpu_hour" example:"1.20"`
}

// Capacity is what a signing site has free over time, as it last published it.
type Capacity struct {
	_ struct{} `nullable:"true"`

	Cores int    `json:"cores"`
	Free  []Free `json:"free" doc:"In order of time; the last holds for ever"`
}

// Free is how many cores are free from a time on.
type Free struct {
	From  time.Time `json:"from"`
	Cores int       `json:"cores"`
}

// SiteUp is the state of a site that can be used.
const SiteUp = "up"

// Partition is a set of a site's nodes.
type Partition struct {
	Name      string   `json:"name"`
	Default   bool     `json:"default"`
	MaxTimeS  *float64 `json:"max_time_s"`
	Cores     int      `json:"cores"`
	FreeCores int      `json:"free_cores"`
	Shapes    []Shape  `json:"shapes"`
}

// Shape is a group of nodes that are alike.
type Shape struct {
	Nodes       int            `json:"nodes"`
	Cores       int            `json:"cores"`
	MemoryBytes *int64         `json:"memory_bytes"`
	GPUs        map[string]int `json:"gpus" doc:"By type"`
	Features    []string       `json:"features"`
}

// SiteList is all the sites, in order of preference.
type SiteList struct {
	Sites []Site `json:"sites"`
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

func sitePath(name string) string { return "/sites/" + url.PathEscape(name) }
