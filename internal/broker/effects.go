package broker

import (
	"time"

	"github.com/berth/berth/internal/model"
)

// Effect is a call on a site. All but [SubmitBid] are safe to repeat, and the broker repeats them
// after a failure or a restart. Records in an effect are copies, which the caller may keep but
// must not change.
type Effect interface {
	// At returns the key of the site, which is its name unless it is a seat. Events name sites by their keys too.
	At() string
}

// OnSite is the subject of an effect on a whole site.
type OnSite struct{ Site string }

// At returns the key of the site.
func (e OnSite) At() string { return e.Site }

// OnBid is the subject of an effect on one bid.
type OnBid struct {
	Bid  *model.Bid
	Spec *model.Spec
}

// At returns the key of the bid's site.
func (e *OnBid) At() string { return e.Bid.At() }

type (
	// Describe asks what a site has. The answer is [Described].
	Describe struct{ OnSite }

	// Poll asks for the site's listing. The answer is [Polled].
	Poll struct {
		OnSite
		Clusters []string // other clusters that submissions were routed to
	}

	// SweepStray removes an entry from the scheduler, if the store has its tag as that of a bid which had ended by
	// a time. It has no answer: the next listing shows whether it is needed again.
	SweepStray struct {
		OnSite
		Tag     string
		Handle  model.Handle
		EndedBy time.Time
	}

	// StageBid makes the bid's folder and copies the job's inputs. The answer is [Staged].
	StageBid struct{ OnBid }

	// AbortStaging cuts a StageBid short, which then answers sooner. It has no answer of its own.
	AbortStaging struct{ OnBid }

	// Follow asks for [Reported] whenever the bid's folder has news, until Unfollow.
	Follow struct{ OnBid }

	// Unfollow ends a Follow. Neither has an answer.
	Unfollow struct{ OnBid }

	// SubmitBid hands the bid to the scheduler, once. The answer is [Submitted].
	SubmitBid struct{ OnBid }

	// CommitBid makes the bid's tentative terms firm. The answer is [Committed].
	CommitBid struct{ OnBid }

	// Look reads the bid's folder afresh. The answer is [Looked].
	Look struct{ OnBid }

	// CancelBid tells the bid's pilot to leave, and removes the bid from the scheduler if its handle
	// is known. The answer is [BidCancelled].
	CancelBid struct{ OnBid }

	// TidyBid removes the bid's reservation, and its files but for its marks. The answer is [Tidied].
	TidyBid struct {
		OnBid
		KeepFiles bool
	}

	// SendGrant writes a grant into the bid's folder. The answer is [GrantSent].
	SendGrant struct {
		OnBid
		Grant model.GrantID
		Range *model.Range // for a runner
	}

	// RecallTasks asks a runner for the tasks from a position on. The answer is [Recalled].
	RecallTasks struct {
		OnBid
		Grant model.GrantID
		From  int
	}

	// WithdrawGrant races the pilot for a grant. The answer is [Withdrawal].
	WithdrawGrant struct {
		OnBid
		Grant model.GrantID
	}

	// Collect brings back the output and the results of an attempt. The answer is [Collected].
	Collect struct {
		OnBid
		Grant   model.GrantID
		Harvest model.Harvest
	}
)
