package broker

import "github.com/berth/berth/internal/model"

// Event is something that has happened. In an answer to an effect, Fault is nil on success.
type Event interface {
	apply(*Broker)
}

type (
	// Tick says that time has passed.
	Tick struct{}

	// Survey asks for a description of a site that has not been tried, or not lately.
	Survey struct {
		Site string
		// Force asks now, and forgives whatever has failed before: a person has mended something.
		Force bool
		// List asks for a listing too, unless the last is no more than a poll old.
		List bool
	}

	// LinkLost says that the link to a site broke between calls.
	LinkLost struct {
		Site  string
		Fault *model.Fault
	}

	// SessionEnded says that the session with a site has broken off, perhaps while nothing was using it.
	SessionEnded struct{ Site string }

	// InputSeen says that the path that a job waits for exists.
	InputSeen struct{ Job model.JobID }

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

	// Committed answers [CommitBid].
	Committed struct {
		Bid   model.BidID
		Fault *model.Fault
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

	// Recalled answers [RecallTasks]. It says only that the runner has been asked.
	Recalled struct {
		Bid   model.BidID
		Grant model.GrantID
		From  int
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
