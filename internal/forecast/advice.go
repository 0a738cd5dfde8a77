package forecast

import "time"

// Seen returns how many waits the site has learnt from. A burst of jobs counts as a few.
func (s *Site) Seen() int { return int(s.all.Waits) }

// Alternative is a request that asks for less than another, with its forecast.
type Alternative struct {
	Request
	Shorter bool // rather than narrower
	Wait    Distribution
}

// A start is much sooner if it takes a small share of the wait, and saves enough to be worth a change.
const (
	soonerBy    = 4
	worthSaving = 5 * time.Minute
)

// Sooner returns the longest of the shorter requests, and the widest of the narrower ones, that would
// start much sooner than a rival forecast says. There may be neither.
func (s *Site) Sooner(now time.Time, r Request, rival Distribution) (found []Alternative) {
	median, bound := rival.Median(), rival.Bound()
	for _, cut := range []func(r Request, sixteenths int) Request{shorter, narrower} {
		for _, sixteenths := range []int{12, 8, 4, 2, 1} {
			less := cut(r, sixteenths)
			if less.Cores == 0 || less.Time == 0 {
				break
			}
			wait := s.Forecast(now, less)
			if m := wait.Median(); m <= median/soonerBy && m <= median-worthSaving && wait.Bound() <= bound {
				found = append(found, Alternative{less, less.Time < r.Time, wait})
				break
			}
		}
	}
	return found
}

func shorter(r Request, sixteenths int) Request {
	r.Time = (r.Time / 16 * time.Duration(sixteenths)).Truncate(time.Minute)
	return r
}

func narrower(r Request, sixteenths int) Request {
	r.Cores = r.Cores * sixteenths / 16
	return r
}
