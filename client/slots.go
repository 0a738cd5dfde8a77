package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// SlotState is where a slot stands.
type SlotState string

// The states of a slot.
const (
	SlotBound     SlotState = "bound"
	SlotAcquired  SlotState = "acquired"
	SlotActive    SlotState = "active"
	SlotReleased  SlotState = "released"
	SlotMissed    SlotState = "missed"
	SlotCancelled SlotState = "cancelled"
)

// Final reports whether a slot in this state is over.
func (s SlotState) Final() bool { return s == SlotReleased || s == SlotMissed || s == SlotCancelled }

// Acquired reports whether a slot in this state has its machines, or has had them.
func (s SlotState) Acquired() bool { return s == SlotAcquired || s == SlotActive || s == SlotReleased }

// Window is when a job or a slot may start.
type Window struct {
	EarliestStart *time.Time `json:"earliest_start" doc:"Null for at once"`
	LatestStart   *time.Time `json:"latest_start" doc:"Null for any time"`
}

// Slot is the machines that serve a request.
type Slot struct {
	ID     string    `json:"id"`
	User   string    `json:"user"`
	Name   *string   `json:"name"`
	State  SlotState `json:"state" enum:"bound,acquired,active,released,missed,cancelled"`
	Reason *string   `json:"reason" doc:"Why it ended as it did"`
	Booked bool      `json:"booked" doc:"It takes jobs; otherwise it is one job's own"`
	Pool   bool      `json:"pool" doc:"Its pilots come and go with the jobs that wait in it"`
	Job    *string   `json:"job" doc:"The job that it was made for"`
	Jobs   []string  `json:"jobs" doc:"All that have been submitted to it"`

	Site  *string  `json:"site" doc:"That of its first part, once it has one"`
	Cores int      `json:"cores" doc:"In all"`
	TimeS *float64 `json:"time_s"`
	Window
	Start      *time.Time `json:"start" doc:"When it began, or is to begin if that is fixed"`
	End        *time.Time `json:"end"`
	AcquiredAt *time.Time `json:"acquired_at"`

	Probability *float64   `json:"probability" doc:"Of starting in time, as it is now; null where no odds were quoted"`
	Warning     *string    `json:"warning" doc:"Set while its odds are below its promise"`
	Promise     *Terms     `json:"promise" doc:"As it was quoted at booking"`
	Agreement   *string    `json:"agreement" doc:"Null unless it has a set time"`
	News        []Event    `json:"news,omitzero" doc:"The events about its agreement and its budget. Lists leave them out"`
	Reserved    bool       `json:"reserved" doc:"Every part has a reservation, or a contract"`
	AttendFrom  *time.Time `json:"attend_from" doc:"From when it needs the broker; null if it does not"`
	Placing     bool       `json:"placing" doc:"The broker is still submitting its bids"`

	Series *string `json:"series" doc:"The first occurrence, if it repeats"`
	Next   *string `json:"next" doc:"The occurrence after it, once that is booked"`

	Parts []Part `json:"parts"`
	Bids  []Bid  `json:"bids" doc:"Of all its parts"`
}

// Part is those of a slot's machines that one queue serves.
type Part struct {
	Name   string    `json:"name"`
	Cores  int       `json:"cores"`
	Site   *string   `json:"site"`
	Nodes  []string  `json:"nodes"`
	Queues []Verdict `json:"queues" doc:"Why each queue was or was not chosen"`
}

// Terms are the odds and the plan for one slot.
type Terms struct {
	_ struct{} `nullable:"true"`

	Name  *string  `json:"name"`
	Cores int      `json:"cores" doc:"In all"`
	TimeS *float64 `json:"time_s"`
	Window

	Probability     float64      `json:"probability" doc:"Of starting in time"`
	Confidence      *float64     `json:"confidence" doc:"The probability that was asked for; null with no set time"`
	LittleHistory   bool         `json:"little_history" doc:"It rests on few of the queues' own waits"`
	MayReserve      bool         `json:"may_reserve" doc:"Booking tries for a reservation, which the probability does not count on"`
	Plan            []PlannedBid `json:"plan"`
	IdleS           float64      `json:"idle_s" doc:"How long machines are expected to be held before the start, summed over the bids"`
	IdleCoreHours   float64      `json:"idle_core_hours"`
	Price           string       `json:"price" example:"12.50" doc:"The expected cost at the dearest of the planned queues, with the idle time"`
	AttendFrom      *time.Time   `json:"attend_from" doc:"From when the broker must be running and logged in; null if it need not be"`
	MayGoUnattended bool         `json:"may_go_unattended" doc:"It could be asked for as unattended instead"`
}

// PlannedBid is a bid that the broker means to make.
type PlannedBid struct {
	Part        int       `json:"part" doc:"From 1"`
	Site        string    `json:"site"`
	Queue       string    `json:"queue"`
	At          time.Time `json:"at" doc:"When it joins the queue"`
	Probability float64   `json:"probability" doc:"Of its being ready in time"`
	Cores       int       `json:"cores,omitempty" doc:"Set when the site is to sign for so many; at is then when they are expected to be free"`
}

// Quote is an offer that books nothing until it is accepted.
type Quote struct {
	ID          string    `json:"id"`
	ExpiresAt   time.Time `json:"expires_at"`
	Probability float64   `json:"probability" doc:"That all of its slots start in time"`
	Slots       []Terms   `json:"slots"`
	Notices     []string  `json:"notices"`
}

// Offer is what can be had instead of a request whose odds are short.
type Offer struct {
	Change     string `json:"change" enum:"later,narrower,lower-odds,none"`
	Difference string `json:"difference" doc:"How it differs from the request: as flags, where flags can say it"`
	Quote      Quote  `json:"quote"`
}

// Booking is the answer to booking slots, or to accepting a quote.
type Booking struct {
	Slots   []Slot   `json:"slots"`
	Job     *string  `json:"job" doc:"Set if the quote was for a job"`
	Notices []string `json:"notices" doc:"What the user should know about the request"`
}

// SlotList is a page of booked slots, newest first.
type SlotList struct {
	Slots []Slot  `json:"slots"`
	Next  *string `json:"next" doc:"Pass as before to get the next page"`
}

// SlotExplanation is a slot with its history.
type SlotExplanation struct {
	Slot
	Events []Event `json:"events"`
}

// Book books the slot that a spec with no command describes, or all the slots of the vgDL file that
// is its Script. Short odds are an [*Error] of the type [ProblemOdds], as they are for Submit.
func (c *Client) Book(ctx context.Context, spec JobSpec) (Booking, error) {
	return post[Booking](ctx, c, "/slots", spec)
}

// Quote quotes what Submit would take, or with neither a command nor a batch script, what Book would.
func (c *Client) Quote(ctx context.Context, spec JobSpec) (Quote, error) {
	return post[Quote](ctx, c, "/quotes", spec)
}

// Accept books what was quoted, if its odds still hold. It is safe to repeat.
func (c *Client) Accept(ctx context.Context, id string) (Booking, error) {
	return call[Booking](ctx, c, http.MethodPost, "/quotes/"+url.PathEscape(id)+"/accept", nil)
}

// Slot returns a slot.
func (c *Client) Slot(ctx context.Context, id string) (Slot, error) {
	return call[Slot](ctx, c, http.MethodGet, slotPath(id), nil)
}

// ExplainSlot returns a slot with its history.
func (c *Client) ExplainSlot(ctx context.Context, id string) (SlotExplanation, error) {
	return call[SlotExplanation](ctx, c, http.MethodGet, slotPath(id)+"/explanation", nil)
}

// Release gives a slot back and cancels its jobs. If it repeats, its later occurrences go with it.
func (c *Client) Release(ctx context.Context, id string) (Slot, error) {
	return c.release(ctx, id, false)
}

// Skip is Release for one occurrence alone. Its series carries on.
func (c *Client) Skip(ctx context.Context, id string) (Slot, error) { return c.release(ctx, id, true) }

func (c *Client) release(ctx context.Context, id string, only bool) (Slot, error) {
	return call[Slot](ctx, c, http.MethodPost, slotPath(id)+"/cancel?only="+strconv.FormatBool(only), nil)
}

// WatchSlot is [Client.Watch] for a slot.
func (c *Client) WatchSlot(ctx context.Context, id string) iter.Seq2[Slot, error] {
	return watch(ctx, c, slotPath(id), "slot", func(s Slot) bool { return s.State.Final() })
}

// WaitSlot returns a slot once it is acquired, or is over.
func (c *Client) WaitSlot(ctx context.Context, id string) (slot Slot, err error) {
	for slot, err = range c.WatchSlot(ctx, id) {
		if slot.State.Acquired() {
			break
		}
	}
	return slot, err
}

func slotPath(id string) string { return "/slots/" + url.PathEscape(id) }

// Made returns the ids of what was booked.
func (b Booking) Made() string {
	var ids []string
	if b.Job != nil {
		ids = append(ids, *b.Job)
	}
	for _, s := range b.Slots {
		ids = append(ids, s.ID)
	}
	return strings.Join(ids, " ")
}

// Made returns the quote's id.
func (q Quote) Made() string { return q.ID }
