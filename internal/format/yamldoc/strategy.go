package yamldoc

import (
	"fmt"
	"strconv"

	"github.com/berth/berth/internal/model"
)

const (
	maxRaceBids = 1000
	maxWeight   = 1_000_000
)

// Policy reads the name of a policy.
func Policy(v *model.Policy) Decoder { return Choice(v, model.Policies) }

// PolicySettings returns the keys race, rank, slots and grs, which mean the same in settings and in scenarios. What
// they leave out stays as it is in s.
func PolicySettings(s *model.Strategy) Fields {
	return Fields{
		Section("race", "{max_bids: 4, widen_after: 10s}",
			Key("max_bids", Count(&s.MaxBids, maxRaceBids)),
			Key("widen_after", Duration(&s.WidenAfter)),
		),
		Section("rank", "{free_cores: 4, backlog: 4}",
			Key("cores", weight(&s.Weights.Cores)),
			Key("free_cores", weight(&s.Weights.FreeCores)),
			Key("backlog", weight(&s.Weights.Backlog)),
			Key("slowdown", weight(&s.Weights.Slowdown)),
		).Then(func(key string, n *Node) error {
			if s.Weights == (model.Weights{}) {
				return ErrorAt(n.Line, "%s: every weight is 0, so no queue ranks above another; raise one", key)
			}
			return nil
		}),
		Section("slots", "{policy: planned, confidence: 95%}",
			Key("policy", Choice(&s.Timed, model.TimedPolicies)),
			Key("confidence", Parsed(&s.Confidence, model.ParseChance)),
		),
		Section("grs", "{offset: 15m, cutoff: 0.25}",
			Key("offset", PositiveDuration(&s.Offset)),
			Key("cutoff", Parsed(&s.Cutoff, model.ParseChance)),
		),
	}
}

func weight(v *float64) Decoder {
	return Parsed(v, func(s string) (float64, error) {
		if w, err := strconv.ParseFloat(s, 64); err == nil && w >= 0 && w <= maxWeight {
			return w, nil
		}
		return 0, fmt.Errorf("want a number from 0 to %d, such as 4 or 0.5", maxWeight)
	})
}
