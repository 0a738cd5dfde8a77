package broker

import "github.com/berth/berth/internal/model"

// Event is something that has happened. In an answer to an effect, Fault is nil on success.
type Event interface {
	apply(*Broker)
}

type (
	// Tick says that time has passed.
	Tick struct{}

	// Configured gives the sites, in order of preference. Bids at a site that is missing wait for it.
	Configured struct{ Sites []model.Site }

	// Survey asks for contact with a site now, whatever has failed before: a person is asking.
	Survey struct{ Site string }

	// Changed says that a site's settings have changed, so that what was learnt of it may not hold.
	Changed struct{ Site string }

	// LinkLost says that the link to a site broke between calls.
	LinkLost struct {
		Site  string
		Fault *model.Fault
	}

	// Reported is news from the folder of a bid that is followed. It may repeat earlier news.
	Reported struct{ model.Report }

	// Described answers [Describe].
	Described struct {
		Site        string
		Description model.Description
		Fault       *model.Fault
	}

	// Polled answers [Poll].
	Polled struct {
		Site     string
		Snapshot model.Snapshot
		Fault    *model.Fault
	}

	// Staged answers [StageBid].
	Staged struct {
		Bid   model.BidID
		Place model.Place
		Fault *model.Fault
	}

	// Submitted answers [SubmitBid]. After a fault that is no refusal, the outcome is unknown.
	Submitted struct {
		Bid    model.BidID
		Handle model.Handle
		Fault  *model.Fault
	}

	// Looked answers [Look].
	Looked struct {
		model.Report
		Fault *model.Fault
	}

	// BidCancelled answers [CancelBid].
	BidCancelled struct {
		Bid    model.BidID
		Handle model.Handle // as the effect had it
		Fault  *model.Fault
	}

	// Tidied answers [TidyBid].
	Tidied struct {
		Bid   model.BidID
		Fault *model.Fault
	}

	// GrantSent answers [SendGrant].
	GrantSent struct {
		Bid   model.BidID
		Grant model.GrantID
		Fault *model.Fault
	}

	// Withdrawal answers [WithdrawGrant].
	Withdrawal struct {
		Bid     model.BidID
		Grant   model.GrantID
		Claimed bool // the pilot got there first
		Fault   *model.Fault
	}

	// Collected answers [Collect].
	Collected struct {
		Bid      model.BidID
		Grant    model.GrantID
		Delivery model.Delivery
		Fault    *model.Fault
	}
)

func (Tick) apply(*Broker) {}
