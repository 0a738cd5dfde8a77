package forecast

import (
	"math"
	"slices"
)

// edges are the longest waits of the bins, in seconds. They roughly double, and meet 15 minutes and an hour.
var edges = [bins]int64{
	0, 1, 3, 7, 15, 30, 60, 120, 240, 450, 900, 1800, hour, 2 * hour, 4 * hour, 8 * hour,
	14 * hour, day, 42 * hour, 3 * day, 6 * day, 12 * day, 24 * day, 48 * day,
}

const (
	bins   = 24
	hidden = 48
	// Each anchor has two outputs, which are added to the log-odds of its own bin and of all later bins.
	outputs = bins + 2*anchors
)

// binOf returns the bin that a wait falls in. The last takes all that are longer.
func binOf(wait int64) uint8 {
	i, _ := slices.BinarySearch(edges[:], wait)
	return uint8(min(i, bins-1))
}

// network gives the hazard of each bin: the chance that a job starts in it, if it has not started before.
type network struct {
	In      [hidden][inputs]float32
	InBias  [hidden]float32
	Out     [hidden][outputs]float32
	OutBias [outputs]float32
}

// pass is the network's working for one job.
type pass struct {
	x      [inputs]float32
	h      [hidden]float32
	hazard [bins]float32
}

// forward works out the hazards of the first n bins.
func (net *network) forward(f *features, n int, p *pass) {
	for i, x := range &f.X {
		p.x[i] = float32(x) * (1.0 / grain)
	}
	for u := 0; u < hidden; u += 4 { // four sums at once keep the processor's adders busy
		w, bias := (*[4][inputs]float32)(net.In[u:]), net.InBias[u:u+4]
		a, b, c, d := bias[0], bias[1], bias[2], bias[3]
		for i := 0; i < inputs-1; i += 2 {
			x, y := p.x[i], p.x[i+1]
			a += w[0][i]*x + w[0][i+1]*y
			b += w[1][i]*x + w[1][i+1]*y
			c += w[2][i]*x + w[2][i+1]*y
			d += w[3][i]*x + w[3][i+1]*y
		}
		p.h[u], p.h[u+1], p.h[u+2], p.h[u+3] = a, b, c, d
	}
	out := net.OutBias
	for u, h := range &p.h {
		if h > 0 {
			addScaled(out[:], net.Out[u][:], h)
		}
	}
	for k := range n {
		z := out[k]
		for a, bin := range f.Anchor {
			if k >= int(bin) {
				z += out[gate(a, k, bin)]
			}
		}
		p.hazard[k] = float32(1 / (1 + math.Exp(-float64(min(max(z, -12), 12)))))
	}
}

// gate returns the output by which an anchor acts on bin k, which is its own or a later one.
func gate(anchor, k int, own uint8) int { return bins + 2*anchor + min(k-int(own), 1) }

// step moves the weights towards a job that outlasted so many bins, and then perhaps started in the next.
func (net *network) step(f *features, outlasted int, started bool, rate float32) {
	n := outlasted
	if started {
		n++
	}
	var p pass
	net.forward(f, n, &p)

	var push [outputs]float32 // the gradient of the log-likelihood, times the rate
	for k := range n {
		e := -p.hazard[k] * rate
		if k == outlasted {
			e += rate
		}
		push[k] = e
		for a, bin := range f.Anchor {
			if k >= int(bin) {
				push[gate(a, k, bin)] += e
			}
		}
	}
	addScaled(net.OutBias[:], push[:], 1)
	for u, h := range &p.h {
		if h > 0 {
			back := min(max(dot(net.Out[u][:], push[:]), -rate*maxGradient), rate*maxGradient)
			addScaled(net.Out[u][:], push[:], min(h, maxGradient))
			addScaled(net.In[u][:], p.x[:], back)
			net.InBias[u] += back
		}
	}
}

// maxGradient keeps a freak job from throwing the weights far, or to infinity.
const maxGradient = 4

// addScaled adds k times x to y, four at a time.
func addScaled(y, x []float32, k float32) {
	x = x[:len(y)]
	for i := 0; i < len(y)-3; i += 4 {
		y[i] += k * x[i]
		y[i+1] += k * x[i+1]
		y[i+2] += k * x[i+2]
		y[i+3] += k * x[i+3]
	}
}

func dot(x, y []float32) float32 {
	var a, b float32
	y = y[:len(x)]
	for i := 0; i < len(x)-1; i += 2 {
		a += x[i] * y[i]
		b += x[i+1] * y[i+1]
	}
	return a + b
}
