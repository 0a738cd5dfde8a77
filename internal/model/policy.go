package model

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Policy is a way of choosing the queues to bid at.
type Policy string

// The policies. All but Race make one bid at a time.
const (
	Isolated    Policy = "isolated"     // the first queue in the settings that fits
	Random      Policy = "random"       // any that fits
	LeastLoaded Policy = "least-loaded" // the one with the least work for each of its cores
	Rank        Policy = "rank"         // the one with the best weighted sum of its attributes
	Earliest    Policy = "earliest"     // the one that is expected to start the job first
	Race        Policy = "race"         // that one, and then more for as long as none has started
)

// The policies of timed requests.
const (
	Planned    Policy = "planned" // each queue as late as the confidence allows
	GRS        Policy = "grs"     // guided redundant submission: the fewest queues, all at one offset
	Everywhere Policy = "all"     // every queue, at that offset
)

// The policies of requests with an open window, and of timed ones.
var (
	Policies      = []Policy{Isolated, Random, LeastLoaded, Rank, Earliest, Race}
	TimedPolicies = []Policy{Planned, GRS, Everywhere}
)

// ParsePolicy reads the name of one of some policies, orders of asking or preferences.
func ParsePolicy[P ~string](s string, among []P) (P, error) {
	if p := P(strings.ToLower(strings.TrimSpace(s))); slices.Contains(among, p) {
		return p, nil
	}
	return "", fmt.Errorf("want one of %s", strings.Join(PolicyNames(among), ", "))
}

// PolicyNames returns the names of some policies.
func PolicyNames[P ~string](policies []P) []string {
	names := make([]string, len(policies))
	for i, p := range policies {
		names[i] = string(p)
	}
	return names
}

// Strategy is the policy of the jobs that name none, and the policies' settings.
type Strategy struct {
	Policy Policy

	// MaxBids is the most queues that a race asks at once, and WidenAfter how long it gives a queue
	// that should start the job at once before it asks the next.
	MaxBids    int
	WidenAfter time.Duration

	Weights Weights

	// Timed and Confidence are those of timed requests that state none. Under grs their bids are made
	// Offset ahead, at queues whose chance is at least Cutoff.
	Timed      Policy
	Confidence float64
	Offset     time.Duration
	Cutoff     float64

	// Asking is the order in which signing sites are asked, and Hold how long they keep a tentative
	// agreement. Penalty is what Berth owes for an agreement that it breaks.
	Asking  Asking
	Hold    time.Duration
	Penalty Penalty
}

// Weights says how much each attribute of a queue counts towards its rank.
type Weights struct {
	Cores     float64 // its size
	FreeCores float64 // how much of it is free
	Backlog   float64 // how little work is waiting
	Slowdown  float64 // how little its recent jobs were slowed by waiting
}

// DefaultStrategy returns the strategy of settings that state none.
func DefaultStrategy() Strategy {
	return Strategy{
		Policy: Race, MaxBids: 4, WidenAfter: 10 * time.Second,
		Weights: Weights{Cores: 1, FreeCores: 4, Backlog: 4, Slowdown: 1},
		Timed:   Planned, Confidence: 0.95, Offset: 15 * time.Minute, Cutoff: 0.25,
		Asking: BestFit, Hold: time.Minute, Penalty: DefaultPenalty,
	}
}
