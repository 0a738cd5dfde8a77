package model

import (
	"slices"
	"strconv"
	"time"
)

// Terms is what an agreement is for: so many cores for so long, from a start within a window.
type Terms struct {
	Cores  int           `json:"cores"`
	Length time.Duration `json:"length_ns"`
	Window Window        `json:"window"` // both ends are set
}

// Finish returns the latest finish.
func (t Terms) Finish() time.Time { return t.Window.Latest.Add(t.Length) }

// AgreementID names the agreement between a user and Berth, as in "a17". Each timed slot has one, with
// the slot's own number.
type AgreementID SlotID

func (id AgreementID) String() string { return "a" + strconv.FormatInt(int64(id), 10) }

// Contract names the agreement's nth contract, from 1, as in "a17.2".
func (id AgreementID) Contract(n int) string { return id.String() + "." + strconv.Itoa(n) }

// ParseAgreementID reads "a17".
func ParseAgreementID(s string) (AgreementID, error) {
	return parseID[AgreementID](s, "a", "an agreement", "agreement list")
}

// Agreement is what Berth has undertaken for a timed slot, and how that has gone.
type Agreement struct {
	Terms   Terms  `json:"terms"`
	Price   Amount `json:"price,omitzero"`   // as it was quoted
	Penalty Amount `json:"penalty,omitzero"` // that Berth owes, once, if it is broken by no fault of the user's

	// Attempts counts the times that a signing site was asked. AgreedAt is when all parts first had
	// contracts, and is zero until they have.
	Attempts int       `json:"attempts,omitzero"`
	AgreedAt time.Time `json:"agreed_at,omitzero"`

	Contracts  []Contract  `json:"contracts,omitzero"`
	Violations []Violation `json:"violations,omitzero"` // of the agreement, and of its contracts
	Warned     []Breach    `json:"warned,omitzero"`     // what its owner has been warned of
}

// Contract is an agreement between Berth and a signing site, for one part of a slot.
type Contract struct {
	Bid      BidID          `json:"bid"`
	Site     string         `json:"site"`
	Terms    Terms          `json:"terms"`
	Price    Amount         `json:"price,omitzero"`
	Penalty  Amount         `json:"penalty,omitzero"`
	SignedAt time.Time      `json:"signed_at"`
	State    AgreementState `json:"state"`
}

// AgreementState is where an agreement, or a contract, stands.
type AgreementState string

// The states. An agreement that is violated stays so, even while its slot goes on.
const (
	AgreementPending   AgreementState = "pending" // sites are being asked, and it may yet be refused
	AgreementRefused   AgreementState = "refused" // it never came about
	AgreementActive    AgreementState = "active"
	AgreementFulfilled AgreementState = "fulfilled"
	AgreementViolated  AgreementState = "violated"
	AgreementCancelled AgreementState = "cancelled"
)

// AgreementState returns where the agreement of a timed slot stands.
func (s *Slot) AgreementState() AgreementState {
	switch p := s.Promise; {
	case p.Refused, p.Provisional && s.State.Final():
		return AgreementRefused
	case p.Provisional:
		return AgreementPending
	case s.State == SlotMissed, slices.ContainsFunc(p.Violations, func(v Violation) bool { return v.Contract == 0 }):
		return AgreementViolated
	case s.State == SlotCancelled:
		return AgreementCancelled
	case s.State == SlotReleased:
		return AgreementFulfilled
	}
	return AgreementActive
}

// Breach is a way of breaking an agreement.
type Breach string

// The breaches.
const (
	LateStart      Breach = "late-start"
	LateFinish     Breach = "late-finish"
	FewerResources Breach = "fewer-resources"
	LostSite       Breach = "lost-site"
	OverBudget     Breach = "over-budget"
)

// Party is who may be at fault.
type Party string

// The parties.
const (
	PartyUser  Party = "user"
	PartyBerth Party = "berth"
	PartySite  Party = "site"
)

// Violation is one breach, and what came of it.
type Violation struct {
	At       time.Time `json:"at"`
	Breach   Breach    `json:"breach"`
	Contract int       `json:"contract,omitzero"` // from 1; 0 for the agreement itself
	Fault    Party     `json:"fault"`
	Site     string    `json:"site,omitzero"` // that is at fault
	Detail   string    `json:"detail"`
	Action   string    `json:"action,omitzero"` // what Berth did, or offers
	Penalty  Amount    `json:"penalty,omitzero"`
}

// Asking is an order in which signing sites are asked.
type Asking string

// The orders of asking.
const (
	BestFit Asking = "bestfit" // the fullest whose published capacity fits
	RAB     Asking = "rab"     // at random, with repeats
	RAE     Asking = "rae"     // at random, without
	LAF     Asking = "laf"     // the least accessed first
	HRL     Asking = "hrl"     // the least loaded within the request's own window first
)

// Askings lists the orders of asking.
var Askings = []Asking{BestFit, RAB, RAE, LAF, HRL}

// Preference is what a user wants most of the queues that can serve a request.
type Preference string

// The preferences.
const (
	Soonest  Preference = "soonest"
	Cheapest Preference = "cheapest"
)

// Preferences lists the preferences.
var Preferences = []Preference{Soonest, Cheapest}

// Split says how far the width of a booked slot may be spread over signing sites.
type Split string

// The splits. The zero value allows none.
const (
	SplitInGroup  Split = "group" // over the machines of one site of the kind host
	SplitAnywhere Split = "anywhere"
)
