package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// AgreementState is where an agreement, or a contract, stands.
type AgreementState string

// The states of an agreement.
const (
	AgreementPending   AgreementState = "pending"
	AgreementRefused   AgreementState = "refused"
	AgreementActive    AgreementState = "active"
	AgreementFulfilled AgreementState = "fulfilled"
	AgreementViolated  AgreementState = "violated"
	AgreementCancelled AgreementState = "cancelled"
)

// Berth is the broker's name as a participant.
const Berth = "berth"

// Undertaking is what an agreement and a contract both state. Amounts are exact decimals, such as "12.50".
type Undertaking struct {
	ID       string         `json:"id"`
	Consumer string         `json:"consumer" doc:"The user, or in a contract, berth"`
	Provider string         `json:"provider" doc:"berth, or in a contract, the site"`
	State    AgreementState `json:"state" enum:"pending,refused,active,fulfilled,violated,cancelled"`

	EarliestStart time.Time `json:"earliest_start"`
	LatestStart   time.Time `json:"latest_start"`
	LatestFinish  time.Time `json:"latest_finish"`
	TimeS         float64   `json:"time_s"`
	Cores         int       `json:"cores" doc:"In all"`

	Price      string      `json:"price" example:"12.50"`
	Penalty    string      `json:"penalty" example:"12.50" doc:"What the provider owes if it is broken by no fault of the user's"`
	Violations []Violation `json:"violations" doc:"Of an agreement, those of its contracts too"`
}

// Agreement is what Berth has undertaken for a job or a slot with a set time, and how that has gone.
type Agreement struct {
	Undertaking
	Name *string `json:"name"`
	Job  *string `json:"job" doc:"The job that its slot was made for"`
	Slot string  `json:"slot"`

	Budget   *string `json:"budget" example:"12.50"`
	Security int     `json:"security" doc:"The lowest level that its sites may have"`
	OS       *string `json:"os"`

	Confidence  float64  `json:"confidence" doc:"The chance of starting in time that was asked for"`
	Probability float64  `json:"probability" doc:"Of starting in time, as it is now"`
	Warning     *string  `json:"warning" doc:"Set while its odds are below its promise"`
	Warned      []string `json:"warned" doc:"The breaches that its user has been warned of"`

	BookedAt         time.Time  `json:"booked_at"`
	Attempts         int        `json:"attempts" doc:"How often a signing site was asked"`
	TimeToAgreementS *float64   `json:"time_to_agreement_s" doc:"From booking until every part had a contract; null if that has not been so"`
	Contracts        []Contract `json:"contracts"`
}

// Contract is an agreement between Berth and a site that signs, for one part of a slot.
type Contract struct {
	Undertaking
	Bid      string    `json:"bid"`
	SignedAt time.Time `json:"signed_at"`
}

// Violation is one breach of an agreement or a contract, and what came of it.
type Violation struct {
	At      time.Time `json:"at"`
	Of      string    `json:"of" doc:"The id of the agreement, or of the contract"`
	Breach  string    `json:"breach" enum:"late-start,late-finish,fewer-resources,lost-site,over-budget"`
	Fault   string    `json:"fault" enum:"user,berth,site"`
	Site    *string   `json:"site" doc:"That is at fault"`
	Detail  string    `json:"detail"`
	Action  *string   `json:"action" doc:"What Berth did, or offers"`
	Penalty string    `json:"penalty" example:"12.50"`
}

// AgreementList is a page of agreements, newest first.
type AgreementList struct {
	Agreements []Agreement `json:"agreements"`
	Next       *string     `json:"next" doc:"Pass as before to get the next page"`
}

// AgreementListOptions selects a page of agreements.
type AgreementListOptions struct {
	States []AgreementState // empty for any but refused
	Before string           // the Next of the page before
	Limit  int              // 0 for the broker's default
}

// Renegotiation is what can be had in place of an agreement.
type Renegotiation struct {
	Agreement Agreement `json:"agreement"`
	Offers    []Offer   `json:"offers"`
}

// Agreements returns a page of agreements, newest first.
func (c *Client) Agreements(ctx context.Context, opts AgreementListOptions) (AgreementList, error) {
	return call[AgreementList](ctx, c, http.MethodGet, "/agreements?"+pageQuery(opts.States, Filter{}, opts.Before, opts.Limit), nil)
}

// Agreement returns an agreement by its own id, or by that of its job, its slot or one of its contracts.
func (c *Client) Agreement(ctx context.Context, id string) (Agreement, error) {
	return call[Agreement](ctx, c, http.MethodGet, agreementPath(id), nil)
}

// Renegotiate returns quotes to take the place of an agreement that is at risk or violated. It books
// nothing and cancels nothing.
func (c *Client) Renegotiate(ctx context.Context, id string) (Renegotiation, error) {
	return call[Renegotiation](ctx, c, http.MethodPost, agreementPath(id)+"/renegotiate", nil)
}

func agreementPath(id string) string { return "/agreements/" + url.PathEscape(id) }
