package plan

import "time"

// Backoff is a wait that doubles with each failure in a row, up to a ceiling.
type Backoff struct {
	First, Most time.Duration
}

// After returns the wait after that many failures.
func (b Backoff) After(failures int) time.Duration {
	return min(b.First<<min(max(failures-1, 0), 20), b.Most)
}

// A good guest's waits.
var (
	// Reconnect paces contact with a site that is out of reach, or whose scheduler is.
	Reconnect = Backoff{time.Second, time.Minute}
	// Recall paces a call that failed although its site is in reach.
	Recall = Backoff{500 * time.Millisecond, 30 * time.Second}
	// Cooldown keeps bids from a queue that refused one, or that failed a pilot.
	Cooldown = Backoff{10 * time.Second, 15 * time.Minute}
)

// MaxStrikes is how often a queue may fail one job before that job stops asking it.
const MaxStrikes = 8

// Relogin returns the wait after that many refused logins, and false once only a person may try
// again: sites lock out accounts and addresses that keep failing.
func Relogin(failures int) (time.Duration, bool) {
	switch failures {
	case 1:
		return time.Minute, true
	case 2:
		return 30 * time.Minute, true
	}
	return 0, false
}

// QuietPolls is how many poll intervals may pass between two listings of a site that has bids.
const QuietPolls = 10

// PollEvery returns the time between two listings of a site that allows one every poll, was last
// submitted to so long ago, and has so many bids. Pilots report for themselves, so a quiet site is
// asked less often. So is one where hundreds of bids make the listing long.
func PollEvery(poll, quiet time.Duration, bids int) time.Duration {
	return min(max(quiet, poll), QuietPolls*poll) * time.Duration(max(bids/100, 1))
}
