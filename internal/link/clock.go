package link

import (
	"context"
	"math"
	"time"

	"github.com/berth/berth/internal/relay"
)

const (
	skewSamples = 5
	// skewLife is how long a measurement serves. Clocks drift, and get set.
	skewLife = 30 * time.Second
)

// Skew returns how far the site's clock is ahead of the broker's. It errs upwards only, and by less
// than the quickest of a few round trips, so a time that is moved by it never comes early.
func (l *Link) Skew(ctx context.Context) (time.Duration, error) {
	if last := l.skew.Load(); last != nil && l.Now().Sub(last.at).Abs() < skewLife {
		return last.ahead, nil
	}
	m := measurement{ahead: math.MaxInt64}
	for range skewSamples {
		m.at = l.Now().Round(0) // by the wall, which a laptop's sleep does not stop
		there, err := relay.Clock.Call(ctx, l, false)
		if err != nil {
			return 0, err
		}
		m.ahead = min(m.ahead, there.Sub(m.at))
	}
	l.skew.Store(&m)
	return m.ahead, nil
}

type measurement struct {
	at    time.Time
	ahead time.Duration
}
