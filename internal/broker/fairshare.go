package broker

import (
	"cmp"
	"math"
	"time"

	"github.com/berth/berth/internal/model"
)

const (
	// halfLife is how fast past use is forgotten, and pledge how much use a core that is in use counts as.
	halfLife = model.Day
	pledge   = 5 * time.Minute
)

func (p *party) used(now time.Time) float64 {
	if p.use == 0 {
		return 0
	}
	return p.use * math.Exp2(-float64(now.Sub(p.useAt))/float64(halfLife))
}

func (p *party) addUse(now time.Time, u model.Usage) {
	p.use, p.useAt = p.used(now)+float64(u.CoreMS)/1000, now
}

// standing is the lower, the sooner it is a user's turn.
func (p *party) standing(now time.Time) float64 {
	return (p.used(now) + float64(p.cores)*pledge.Seconds()) / cmp.Or(p.Share, 1)
}
