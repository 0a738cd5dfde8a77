package auth

import (
	"maps"
	"sync"

	"golang.org/x/time/rate"
)

// maxCallers is how many are remembered before those who have been quiet are forgotten.
const maxCallers = 10_000

// limiter keeps each caller to a rate, with bursts of two seconds' worth, and to a number of requests at once.
type limiter struct {
	mu      sync.Mutex
	callers map[string]*caller
}

type caller struct {
	*rate.Limiter
	inside int
}

func (l *limiter) enter(name string, perSecond, atOnce int) (leave func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.callers[name]
	if c == nil {
		if l.callers == nil {
			l.callers = map[string]*caller{}
		} else if len(l.callers)%maxCallers == 0 {
			maps.DeleteFunc(l.callers, func(_ string, c *caller) bool { return c.inside == 0 && c.Tokens() >= float64(c.Burst()) })
		}
		c = &caller{}
		l.callers[name] = c
	}
	if c.Limiter == nil || c.Limit() != rate.Limit(perSecond) {
		c.Limiter = rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
	}
	if c.inside >= atOnce || !c.Allow() {
		return nil, false
	}
	c.inside++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		c.inside--
	}, true
}
