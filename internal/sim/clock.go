package sim

import (
	"math"
	"time"

	"github.com/berth/berth/internal/model"
)

// never is a time that is not reached.
const never = time.Duration(math.MaxInt64)

// epoch is what the broker takes for the start of simulated time.
var epoch = time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)

// clock is simulated time, and what is to happen in it. Whatever follows at once from an event happens
// before any other event of that instant, and those happen in the order in which they were planned.
type clock struct {
	now time.Duration

	soon   []func() // a queue
	head   int
	later  []planned // a heap
	serial uint64
}

type planned struct {
	at     time.Duration
	serial uint64
	do     func()
}

func (p *planned) before(q *planned) bool { return p.at < q.at || p.at == q.at && p.serial < q.serial }

func (c *clock) time() time.Time { return epoch.Add(c.now) }

// second returns the time as the schedulers count it.
func (c *clock) second() int64 { return int64(c.now / time.Second) }

// longest bounds a time from a log, so that sums of a few of them can't overflow.
const longest = 90 * 365 * model.Day

func seconds(n int64) time.Duration {
	return time.Duration(min(n, int64(longest/time.Second))) * time.Second
}

// after plans something. The heap is written out because this is the simulator's inner loop, where
// container/heap would allocate for every event.
func (c *clock) after(delay time.Duration, do func()) {
	if delay <= 0 {
		c.soon = append(c.soon, do)
		return
	}
	c.serial++
	p := planned{c.now + delay, c.serial, do}
	i := len(c.later)
	for c.later = append(c.later, p); i > 0 && p.before(&c.later[(i-1)/2]); i = (i - 1) / 2 {
		c.later[i] = c.later[(i-1)/2]
	}
	c.later[i] = p
}

// next returns when the next thing is to happen.
func (c *clock) next() time.Duration {
	switch {
	case c.head < len(c.soon):
		return c.now
	case len(c.later) > 0:
		return c.later[0].at
	}
	return never
}

// advance makes the next thing happen.
func (c *clock) advance() {
	if c.head < len(c.soon) {
		do := c.soon[c.head]
		c.soon[c.head] = nil
		if c.head++; c.head == len(c.soon) {
			c.soon, c.head = c.soon[:0], 0
		}
		do()
		return
	}

	first, n := c.later[0], len(c.later)-1
	last, i := c.later[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && c.later[child+1].before(&c.later[child]) {
			child++
		}
		if !c.later[child].before(&last) {
			break
		}
		c.later[i], i = c.later[child], child
	}
	c.later[i], c.later[n] = last, planned{}
	c.later = c.later[:n]
	c.now = first.at
	first.do()
}
