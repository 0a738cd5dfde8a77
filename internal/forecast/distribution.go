package forecast

import (
	"math"
	"time"
)

// Confidence is the share of jobs that start within their Bound.
const Confidence = 0.95

// Distribution is the odds of each wait. The zero value says that a job starts at once.
type Distribution struct {
	// Seen and SeenInQueue count the waits that the forecast rests on. A burst of jobs counts as a few.
	Seen, SeenInQueue int

	curve  curve   // as the network has it
	plan   window  // when the job starts if all jobs use all their time
	trust  float32 // the weight of plan against curve
	tail   float32 // the survival, of that mixture, that has proved to mean 1 - Confidence
	waited float64 // seconds
}

// Thin reports whether the forecast rests on little history, and so mostly on what other sites taught.
func (d Distribution) Thin() bool { return d.Seen < 100 || d.SeenInQueue < 10 }

// Given returns the distribution for a job that has waited so long already. Its waits are those that remain.
func (d Distribution) Given(waited time.Duration) Distribution {
	d.waited += max(waited.Seconds(), 0)
	return d
}

// Within returns the chance that the wait is t or less.
func (d Distribution) Within(t time.Duration) float64 {
	if t < 0 {
		return 0
	}
	alive := d.alive()
	if alive == 0 {
		return 1
	}
	return max(1-d.calibrate(d.survival(logTime(d.waited+t.Seconds())))/alive, 0)
}

// Median returns the wait that is as likely to be beaten as not.
func (d Distribution) Median() time.Duration { return d.Quantile(0.5) }

// Bound returns the wait that holds with the stated Confidence.
func (d Distribution) Bound() time.Duration { return d.Quantile(Confidence) }

// Quantile returns the least wait that holds with chance p, in whole seconds.
func (d Distribution) Quantile(p float64) time.Duration {
	if !(p > 0) {
		return 0
	}
	target := d.uncalibrate((1 - min(p, 1)) * d.alive())

	// Between one knot and the next, the survival is a straight line.
	x, s := 0.0, d.survival(0)
	for k := 1; s > target && k < len(knots); {
		next := knots[k]
		for _, edge := range [...]float32{d.plan.From, d.plan.To} {
			if e := float64(edge); x < e && e < next {
				next = e
			}
		}
		if next == knots[k] {
			k++
		}
		after := d.survival(next)
		if after <= target {
			next = x + (next-x)*(s-target)/(s-after)
		}
		x, s = next, after
	}
	return seconds(int64(max(math.Ceil(math.Expm1(x)-d.waited-1e-6), 0)))
}

// Typical returns the geometric mean of the wait. It orders queues well: unlike the median it feels
// the risk of a long wait, and unlike the mean it is not ruled by it.
func (d Distribution) Typical() time.Duration {
	alive := d.alive()
	if alive == 0 {
		return 0
	}
	var mean, x, s float64
	for k, knot := range knots { // of the wait that remains
		var after float64
		if d.waited == 0 {
			after = d.mix(d.curve.at(k), knot)
		} else if k < bins {
			after = d.survival(logTime(d.waited + float64(edges[k])))
		}
		after = d.calibrate(after)
		mean += (knot - x) * (s + after) / 2
		x, s = knot, after
	}
	return time.Duration(math.Expm1(mean/alive) * float64(time.Second))
}

// alive returns the chance that there was of waiting as long as the job has.
func (d *Distribution) alive() float64 {
	if d.waited == 0 {
		return 1
	}
	return d.calibrate(d.survival(logTime(d.waited)))
}

// survival returns the chance, before calibration, that the wait is longer than x on the scale of logTime.
func (d *Distribution) survival(x float64) float64 { return d.mix(d.curve.survival(x), x) }

func (d *Distribution) mix(learnt, x float64) float64 {
	return learnt + float64(d.trust)*(d.plan.survival(x)-learnt)
}

// calibrate stretches the upper tail so that the bound holds as often as it should. It leaves the
// lower half alone.
func (d *Distribution) calibrate(s float64) float64 { return bend(s, float64(d.tail), 1-Confidence) }

func (d *Distribution) uncalibrate(s float64) float64 { return bend(s, 1-Confidence, float64(d.tail)) }

// bend maps chances by straight lines through (0, 0), (from, to), (0.5, 0.5) and (1, 1).
func bend(s, from, to float64) float64 {
	switch {
	case s >= 0.5 || s <= 0:
		return s
	case s < from:
		return s * to / from
	}
	return to + (s-from)*(0.5-to)/(0.5-from)
}

func logTime(seconds float64) float64 { return math.Log1p(seconds) }

// knots are the edges of the bins on the scale of logTime, and then a year, by when all jobs have started.
var knots = func() (k [bins + 1]float64) {
	for i, edge := range edges {
		k[i] = logTime(float64(edge))
	}
	k[bins] = logTime(365 * day)
	return k
}()

// curve is the chance of outlasting each bin.
type curve [bins]float32

func (c *curve) at(knot int) float64 {
	if knot == bins {
		return 0
	}
	return float64(c[knot])
}

func (c *curve) survival(x float64) float64 {
	for k := 1; k < len(knots); k++ {
		if x < knots[k] {
			return c.at(k-1) + (c.at(k)-c.at(k-1))*(x-knots[k-1])/(knots[k]-knots[k-1])
		}
	}
	return 0
}

// window is a span of waits, on the scale of logTime, of which any is as likely as another.
type window struct{ From, To float32 }

// around returns when a job starts whose turn comes after so many seconds: a scheduler takes a moment.
func around(planned int64) window {
	const moment = 5
	return window{From: float32(logTime(0.9 * float64(planned))), To: float32(logTime(1.05*float64(planned) + moment))}
}

func (w window) survival(x float64) float64 {
	if x >= float64(w.To) {
		return 0
	}
	return min((float64(w.To)-x)/(float64(w.To)-float64(w.From)), 1)
}
