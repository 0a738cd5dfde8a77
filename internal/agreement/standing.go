package agreement

import (
	"time"

	"github.com/berth/berth/internal/model"
)

const (
	// memory is how long a contract counts for or against its site, from its latest finish.
	memory = 30 * model.Day
	// credit is how many kept contracts a site starts with.
	credit = 100
	// sure is the most that is believed of any contract: machines fail in ways that no calendar shows.
	sure = 0.995
)

// Standing is a site's record of keeping its contracts.
type Standing struct{ outcomes []outcome }

type outcome struct {
	at     time.Time
	broken bool
}

// Add takes in a contract that has been fulfilled or violated. Others say nothing about the site.
func (s *Standing) Add(c *model.Contract) {
	if broken := c.State == model.AgreementViolated; broken || c.State == model.AgreementFulfilled {
		s.outcomes = append(s.outcomes[max(len(s.outcomes)+1-10*credit, 0):], outcome{c.Terms.Finish(), broken})
	}
}

// Record counts the recent contracts.
func (s *Standing) Record(now time.Time) (kept, broken int) {
	for _, o := range s.outcomes {
		switch {
		case now.Sub(o.at) > memory:
		case o.broken:
			broken++
		default:
			kept++
		}
	}
	return kept, broken
}

// Distrust returns the share of its next contracts that the site is expected to break, beyond the few that any may.
func (s *Standing) Distrust(now time.Time) float64 {
	kept, broken := s.Record(now)
	return float64(broken) / float64(credit+kept+broken)
}

// Chance returns the chance that the site keeps its next contract.
func (s *Standing) Chance(now time.Time) float64 { return sure * (1 - s.Distrust(now)) }
