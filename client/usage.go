package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// UsageOptions says which charges to sum, and by what. A field that is zero lets all through.
type UsageOptions struct {
	By           []string // user, site, queue, and one of day, week and month; empty for site
	User         string   // for an operator; others see only their own
	Project      string
	Site         string    // or a pool of hosts
	Since, Until time.Time // when the charge ended
	Zone         string    // whose clocks the periods go by; empty for the broker's
}

// Usage is the ledger, summed. Amounts are exact decimals, such as "12.50".
type Usage struct {
	By         []string    `json:"by"`
	Rows       []UsageRow  `json:"rows"`
	Total      UsageSum    `json:"total"`
	Allowances []Allowance `json:"allowances" doc:"As they stand, whatever the period and the user"`
}

// UsageRow is the sum of the charges that have these in common. What they are not summed by is null.
type UsageRow struct {
	User    *string `json:"user"`
	Project *string `json:"project"`
	Site    *string `json:"site" doc:"Null also for the penalties that Berth owes"`
	Queue   *string `json:"queue"`
	Period  *string `json:"period" doc:"As in 2027-01-05, 2027-W01 or 2027-01"`
	UsageSum
}

// UsageSum is some charges, added up.
type UsageSum struct {
	CoreHours     float64 `json:"core_hours" doc:"That jobs ran on"`
	IdleCoreHours float64 `json:"idle_core_hours" doc:"That were held with nothing to run"`
	GPUHours      float64 `json:"gpu_hours"`
	IdleGPUHours  float64 `json:"idle_gpu_hours"`
	Cost          string  `json:"cost" example:"12.50" doc:"Of all those hours"`
	Live          bool    `json:"live" doc:"It includes what bids that have not ended have held so far"`
	LiveCost      string  `json:"live_cost" example:"12.50" doc:"Their share of the cost"`

	SiteViolations  int    `json:"site_violations" doc:"Of contracts"`
	SitePenalties   string `json:"site_penalties" example:"12.50" doc:"What sites owe Berth"`
	BerthViolations int    `json:"berth_violations" doc:"Of agreements with users"`
	BerthPenalties  string `json:"berth_penalties" example:"12.50" doc:"What Berth owes users"`
}

// Allowance is the most that may be spent at a site, or a pool of hosts. What has no limit is null.
type Allowance struct {
	Site      string     `json:"site"`
	Since     *time.Time `json:"since"`
	Cost      *Limit     `json:"cost"`
	CoreHours *Limit     `json:"core_hours"`
	GPUHours  *Limit     `json:"gpu_hours"`
}

// Limit is one measure of an allowance, in decimals.
type Limit struct {
	_ struct{} `nullable:"true"`

	Limit string `json:"limit"`
	Spent string `json:"spent" doc:"With what live bids have held so far"`
	Left  string `json:"left"`
}

// Usage sums the ledger.
func (c *Client) Usage(ctx context.Context, opts UsageOptions) (Usage, error) {
	query := url.Values{"by": {strings.Join(opts.By, ",")}, "user": {opts.User}, "project": {opts.Project}, "site": {opts.Site}, "zone": {opts.Zone}}
	setTimes(query, opts.Since, opts.Until)
	return call[Usage](ctx, c, http.MethodGet, "/usage?"+query.Encode(), nil)
}
