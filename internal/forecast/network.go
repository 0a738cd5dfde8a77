package forecast

import (
	"math"
	"math/bits"
	"slices"

	"github.com/berth/berth/internal/forecast/matrix"
)

// edges are the longest waits of the bins, in seconds. They roughly double, and meet 15 minutes and an hour.
var edges = [bins]int64{
	0, 1, 3, 7, 15, 30, 60, 120, 240, 450, 900, 1800, hour, 2 * hour, 4 * hour, 8 * hour,
	14 * hour, day, 42 * hour, 3 * day, 6 * day, 12 * day, 24 * day, 48 * day,
}

const bins = 24

// binOf returns the bin that a wait falls in. The last takes all that are longer.
func binOf(wait int64) uint8 {
	k := firstBins[bits.Len64(uint64(max(wait, 0)))]
	for k < bins-1 && edges[k] < wait {
		k++
	}
	return k
}

// firstBins holds the bin of the shortest wait with each number of bits.
var firstBins = func() (first [64]uint8) {
	for n := 1; n < len(first); n++ {
		k, _ := slices.BinarySearch(edges[:], 1<<(n-1))
		first[n] = uint8(min(k, bins-1))
	}
	return first
}()

const (
	width = matrix.Width
	// traitRows is the size of the table that traits are hashed into.
	traitRows = 1024
)

// network gives the hazard of each bin: the chance that a job starts in it, if it has not started
// before. It has two hidden layers of rectified units, the second of which adds to the first.
// The first input and the first unit of each layer are always 1, and so carry the biases.
//
// The first outputs are the log-odds of the bins. Each anchor has two more, which are added to its
// own bin and to all later ones.
type network [inputs + 2*width]matrix.Row

func (net *network) in() []matrix.Row     { return net[:inputs] }
func (net *network) middle() []matrix.Row { return net[inputs : inputs+width] }
func (net *network) out() []matrix.Row    { return net[inputs+width:] }

const (
	// laterGain damps the outputs that act on many bins, whose gradients would swamp the others'.
	laterGain = 0.25
	// quirkPace makes up for how seldom a row of quirks is used.
	quirkPace = 2
	// fullSurprise is the sum of the errors in a job's hazards from which it always gets a step.
	fullSurprise = 0.5
)

// gates returns the outputs by which an anchor acts on its own bin, and on the later ones.
func gates(anchor int) (own, later int) { return bins + 2*anchor, bins + 2*anchor + 1 }

// quirks is what one site has taught about its own queues, users, shapes of job and hours. A job's
// traits choose rows of it, which are added to the first layer.
type quirks [traitRows]matrix.Row

// pass is the network's working for one job.
type pass struct {
	x             [inputs]float32
	first, second matrix.Row
	hazard        [bins]float32
}

var one = []float32{1}

// forward works out the hazards of the first n bins.
func (p *pass) forward(net *network, q *quirks, f *features, n int) {
	for i, x := range &f.X {
		p.x[i] = float32(x) * (1.0 / grain)
	}
	matrix.Mix(&p.first, net.in(), p.x[:])
	for _, trait := range f.Traits {
		matrix.Mix(&p.first, q[trait%traitRows:], one)
	}
	rectify(&p.first)
	p.second = p.first
	matrix.Mix(&p.second, net.middle(), p.first[:])
	rectify(&p.second)
	var out matrix.Row
	matrix.Mix(&out, net.out(), p.second[:])

	var after [bins]float32 // what is added to every bin after this one
	for a, k := range f.Anchors {
		own, later := gates(a)
		out[k] += out[own]
		after[k] += out[later] * laterGain
	}
	var carried float32
	for k := range n {
		p.hazard[k] = float32(1 / (1 + math.Exp(-float64(clamp(out[k]+carried, 12)))))
		carried += after[k]
	}
}

// maxUnit and maxGradient keep a freak job from throwing the weights far, or to infinity.
const (
	maxUnit     = 16
	maxGradient = 4
)

func rectify(h *matrix.Row) {
	for u, x := range h { // as integers, floats that are not negative keep their order, and need no branch
		h[u] = math.Float32frombits(uint32(min(max(int32(math.Float32bits(x)), 0), int32(math.Float32bits(maxUnit)))))
	}
	h[0] = 1
}

// through takes a gradient back through the units h: it stops at those that were off.
func through(gradient, h *matrix.Row) {
	for u, x := range h {
		on := uint32(-int32(math.Float32bits(x)) >> 31)
		gradient[u] = math.Float32frombits(math.Float32bits(gradient[u]) & on)
	}
	gradient[0] = 0
}

func clamp(x, limit float32) float32 {
	switch {
	case x > limit:
		return limit
	case x < -limit:
		return -limit
	}
	return x
}

// step moves the weights towards a job that outlasted so many bins, and then perhaps started in the next.
func (net *network) step(q *quirks, f *features, outlasted int, started bool, rate float32, r *random) {
	n, limit := outlasted+index(started), rate*maxGradient
	var p pass
	p.forward(net, q, f, n)

	var out matrix.Row // the gradient of the log-likelihood
	var surprise float32
	for k := range n {
		out[k] = float32(index(k == outlasted)) - p.hazard[k]
		surprise += max(out[k], -out[k])
	}

	// Most of the cost is still to come. A job that was no surprise gets a larger step now and then instead.
	if chance := surprise / fullSurprise; chance < 1 {
		if float32(r.float()) >= chance {
			return
		}
		rate /= chance
	}

	var from [bins + 1]float32 // the sum over this bin and the later ones
	for k := n - 1; k >= 0; k-- {
		out[k] *= rate
		from[k] = from[k+1] + out[k]
	}
	for a, k := range f.Anchors {
		own, later := gates(a)
		out[own], out[later] = out[k], from[k+1]*laterGain
	}
	net.adjust(q, f, &p, &out, limit)
}

// adjust takes a change of the outputs back through the layers, and moves each unit by at most limit.
func (net *network) adjust(q *quirks, f *features, p *pass, out *matrix.Row, limit float32) {
	first, second := p.first, p.second
	second[0] = 0 // the bias stays 1
	matrix.Dots(second[:], net.out(), out)
	matrix.Dots(first[:], net.middle(), &second)
	matrix.Mix(&first, []matrix.Row{second}, one)
	through(&first, &p.first)
	for u := range first {
		first[u], second[u] = clamp(first[u], limit), clamp(second[u], limit)
	}

	matrix.Spread(net.out(), p.second[:], out)
	matrix.Spread(net.middle(), p.first[:], &second)
	matrix.Spread(net.in(), p.x[:], &first)
	for _, trait := range f.Traits {
		matrix.Spread(q[trait%traitRows:], []float32{quirkPace}, &first)
	}
}

// blend sets the weights to keep times themselves, plus take times another network's.
func (net *network) blend(keep float32, other *network, take float32) {
	for i := range net {
		var row matrix.Row
		matrix.Mix(&row, net[i:], []float32{keep})
		matrix.Mix(&row, other[i:], []float32{take})
		net[i] = row
	}
}
