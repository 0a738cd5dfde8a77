package compose

import (
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/model"
)

// A relation is a set of things that are true of two parts' machines, or have to be.
type relation uint8

const (
	fast relation = 1 << iota
	near
	far
	alike // of one site, and of one class there
)

// A loose bag and LowBW ask for nothing, since any network will do for them.
var (
	ofKind      = map[vgdl.Kind]relation{vgdl.Cluster: alike, vgdl.TightBag: fast}
	ofConnector = map[vgdl.Connector]relation{vgdl.HighBW: fast, vgdl.Close: near, vgdl.Far: far}
)

// A network is the relation between every two sites, by their indexes.
type network [][]relation

func newNetwork(sites []Site, links []model.Link) network {
	n, index := make(network, len(sites)), map[string]int{}
	for i := range sites {
		index[sites[i].Name] = i
		n[i] = make([]relation, len(sites))
		for j := range n[i] {
			n[i][j] = far
		}
		n[i][i] = fast | near
	}
	for _, l := range links {
		r := far
		if l.Close() {
			r = near
		}
		if l.Fast() {
			r |= fast
		}
		for _, a := range l.Sites {
			i, known := index[a]
			for _, b := range l.Sites {
				if j, ok := index[b]; ok && known && i != j {
					n[i][j] = r
				}
			}
		}
	}
	return n
}

// satisfies reports whether all that is wanted is true of two options.
func (n network) satisfies(want relation, a, b *option) bool {
	have := n[a.site.index][b.site.index]
	if a.site == b.site && a.class == b.class && a.class != mixed {
		have |= alike
	}
	return want&^have == 0
}
