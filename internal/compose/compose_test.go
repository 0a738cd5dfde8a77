package compose

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/model"
)

var (
	now = time.Date(2006, 12, 12, 8, 0, 0, 0, time.UTC)
	ten = model.Window{Earliest: now.Add(2 * time.Hour), Latest: now.Add(2 * time.Hour)}
)

// nodes returns a shape of 16-core nodes.
func nodes(prefix string, count int, features ...string) model.Shape {
	shape := model.Shape{Count: count, Cores: 16, Memory: 64 * model.GiB, Features: features}
	for i := range count {
		shape.Names = append(shape.Names, fmt.Sprint(prefix, i+1))
	}
	return shape
}

func cluster(name string, shapes ...model.Shape) Site {
	return Site{model.Site{Name: name}, &model.Description{Partitions: []model.Partition{{Name: "batch", Default: true, Shapes: shapes}}}}
}

func (s Site) with(nodes []string, name string, values ...string) Site {
	s.Attributes = append(s.Attributes, model.Declaration{Nodes: nodes, Values: map[string][]string{name: values}})
	return s
}

func link(bandwidth float64, latency time.Duration, sites ...string) []model.Link {
	return []model.Link{{Sites: sites, Bandwidth: bandwidth, Latency: latency}}
}

func request(tb testing.TB, src string, links []model.Link, sites ...Site) Request {
	tb.Helper()
	doc, err := vgdl.Read("a.vgdl", []byte(src), time.UTC)
	if err != nil {
		tb.Fatal(err)
	}
	return Request{Document: doc, Base: model.Spec{Window: ten, Request: model.Request{Time: time.Hour}}, Sites: sites, Links: links, Now: now}
}

// outline writes each composition on a line: "name width site site(nodes)", with "|" between slots.
func outline(all []Composition) (lines []string) {
	for _, c := range all {
		var slots []string
		for _, s := range c.Slots {
			var parts []string
			for _, p := range s.Parts {
				words := []string{p.Name, fmt.Sprint(p.Request.Tasks)}
				for _, site := range p.Sites {
					if p.Nodes[site] != nil {
						site += "(" + strings.Join(p.Nodes[site], " ") + ")"
					}
					words = append(words, site)
				}
				parts = append(parts, strings.Join(words, " "))
			}
			slots = append(slots, strings.Join(parts, ", "))
		}
		lines = append(lines, strings.Join(slots, " | "))
	}
	return lines
}

const (
	twoSlots = `two-slots =
    cluster1 = ClusterOf (nd1) [16] <12/12/2006@10:0:0, 1:0:0> { nd1 = [Processor == “Itanium 2”] } HighBW
    cluster2 = ClusterOf(nd2) [4] <12/12/2006@11:0:0, 0:30:0> { nd2 = [Processor == “Opteron”] }`
	singleSlot = `single-slot = TightBagOf (clr) [2] <12/12/2006@10:0:0, 0:30:0>
    { clr = ClusterOf (nd) [16]  { nd = [Processor == “Opteron”] } }`
)

func pair(connector string) string {
	return "x = p = ClusterOf(n)[16]{n=[]} " + connector + " q = ClusterOf(n)[16]{n=[]}"
}

func TestThePartsOfTheProducerAndTheConsumer(t *testing.T) {
	r := request(t, twoSlots, link(1e10, 0, "a", "b", "c"),
		cluster("a", nodes("i", 1, "itanium2"), nodes("x", 1, "xeon")),
		cluster("b", nodes("n", 1)).with(nil, "Processor", "Opteron"),
		cluster("c", nodes("n", 1, "opteron")),
		cluster("unlinked", nodes("n", 1, "opteron")))
	r.Base.Confidence = 0.9
	got, err := Compose(r)
	want := []Composition{{Slots: []Slot{
		{"two-slots.1", []*model.Spec{{
			Hold: true, Name: "cluster1", Request: model.Request{Tasks: 16, Time: time.Hour}, Window: ten, Confidence: 0.9,
			Sites: []string{"a"}, Nodes: map[string][]string{"a": {"i1"}},
		}}},
		{"two-slots.2", []*model.Spec{{
			Hold: true, Name: "cluster2", Request: model.Request{Tasks: 4, Time: 30 * time.Minute}, Window: ten.Shift(time.Hour), Confidence: 0.9,
			Sites: []string{"b", "c"},
		}}},
	}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestCompositions(t *testing.T) {
	sized := func(counts ...int) (sites []Site) {
		for i, n := range counts {
			sites = append(sites, cluster(string(rune('a'+i)), nodes("n", n, "opteron")))
		}
		return sites
	}
	big, nearly := nodes("big", 1), nodes("m", 1)
	big.Memory, nearly.Memory = 512*model.GiB, 63*model.GiB
	uneven := []Site{cluster("a", nodes("n", 1), nearly, big)}
	partitioned := cluster("a", nodes("n", 2))
	partitioned.Description.Partitions = append(partitioned.Description.Partitions,
		model.Partition{Name: "fast", Shapes: []model.Shape{nodes("n", 1), nodes("f", 1)}})
	partitioned.Paths = map[string]string{"WRF": "/opt/wrf"}
	partitioned.Attributes = []model.Declaration{
		{Values: map[string][]string{"Clock": {"2GHz"}}},
		{Partitions: []string{"fast"}, Values: map[string][]string{"clock": {"3000"}, "Software": {"gromacs"}}},
	}

	for name, c := range map[string]struct {
		src   string
		sites []Site
		links []model.Link
		want  []string
	}{
		"co-allocated, one site at a time": {singleSlot, sized(2, 1, 3), nil, []string{"clr.1 16 c, clr.2 16 c", "clr.1 16 a, clr.2 16 a"}},
		"co-allocated over links":          {singleSlot, sized(2, 2), link(1e9, 0, "a", "b"), []string{"clr.1 16 a b, clr.2 16 a b"}},
		"with room for one at each":        {singleSlot, sized(1, 1, 1, 1), link(1e9, 0, "a", "b", "c", "d"), []string{"clr.1 16 a c, clr.2 16 b d"}},
		"close":                            {pair("Close"), sized(1, 1, 1), link(0, 10*time.Millisecond, "b", "c"), []string{"p 16 b, q 16 c", "p 16 c, q 16 b"}},
		"far":                              {pair("Far"), sized(2, 2, 1), link(0, time.Millisecond, "a", "b"), []string{"p 16 a b, q 16 c", "p 16 c, q 16 a b"}},
		"low bandwidth will do":            {pair("LowBW"), sized(2, 2), nil, []string{"p 16 a b, q 16 a b"}},
		"one after the other": {
			"x = p = ClusterOf(n)[16]{n=[]} HighBW q = ClusterOf(n)[16]<12/12/2006@11:00, 1h>{n=[]}", sized(1), nil, []string{"p 16 a | q 16 a"},
		},
		"a cluster is alike":    {"x = ClusterOf(n)[16]{n=[]}", uneven, nil, []string{"x 16 a(n1 m1)", "x 16 a(big1)"}},
		"a bag is not":          {"x = TightBagOf(n)[48]{n=[]}", uneven, nil, []string{"x 48 a"}},
		"a cluster of clusters": {"x = ClusterOf(c)[2]{c = TightBagOf(n)[16]{n=[]}}", uneven, nil, []string{"c.1 16 a(n1 m1), c.2 16 a(n1 m1)"}},
		"scarce nodes are kept for the part that needs them": {
			"x = p = TightBagOf(n)[16]{n=[]} LowBW q = TightBagOf(n)[16]{n=[Memory > 100G]}", uneven, nil, []string{"p 16 a(n1 m1), q 16 a(big1)"},
		},
		"a bag is split evenly":      {"x = LooseBagOf(n)[40]{n=[]}", sized(2, 2), nil, []string{"x.1 20 a, x.2 20 b"}},
		"a tight one over its links": {"x = TightBagOf(n)[36]{n=[]}", sized(2, 2, 1), link(1e9, 0, "b", "c"), []string{"x.1 24 b, x.2 12 c"}},
		"a range, widest first": {
			"x = ClusterOf(n)[8:1000]{n=[]}", sized(3, 1), nil, []string{"x 48 a", "x 38 a", "x 28 a", "x 18 a", "x 8 a b"},
		},
		"or as its rank says": {"x = ClusterOf(n)[15:17][rank = -Nodes]{n=[]}", sized(3, 1), nil, []string{"x 15 a b", "x 16 a b", "x 17 a"}},
		"a range of copies":   {"x = LooseBagOf(c)[1:9]{c = ClusterOf(n)[16]{n=[]}}", sized(2), nil, []string{"c.1 16 a, c.2 16 a", "c.1 16 a"}},
		"rank before redundancy": {
			"x = ClusterOf(n)[1][rank = Clock]{n=[]}",
			[]Site{sized(1)[0], cluster("b", nodes("n", 1)).with(nil, "Clock", "2000"), cluster("c", nodes("n", 1)).with(nil, "Clock", "2.6GHz")},
			nil, []string{"x 1 c", "x 1 b c", "x 1 a b c"},
		},
		"declared for a partition": {
			`x = ClusterOf(n)[32]{n=[CLOCK > 2500 && Software == "wrf" && Software == "gromacs" && Partition == "fast"]}`,
			[]Site{partitioned}, nil, []string{"x 32 a(n1 f1)"},
		},
		"declared for nodes, over a feature": {
			`x = TightBagOf(n)[1]{n=[Processor == "Opteron"]}`,
			[]Site{sized(3)[0].with([]string{"n2", "n2", "gone"}, "Processor", "Xeon")}, nil, []string{"x 1 a(n1 n3)"},
		},
		"nodes with no names": {"x = ClusterOf(n)[9]{n=[]}", []Site{cluster("a", model.Shape{Count: 9, Cores: 1})}, nil, []string{"x 9 a"}},
	} {
		got, err := Compose(request(t, c.src, c.links, c.sites...))
		if diff := cmp.Diff(c.want, outline(got)); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestMistakes(t *testing.T) {
	for src, want := range map[string]string{
		"x = ClusterOf(n)[1]\n<12/12/2006@7:59, 1h>{n=[]}": "a.vgdl:2: column 1: the start, 2006-12-12 07:59:00, has passed: want one after 2006-12-12 08:00:00",
		"x = ClusterOf(n)[1]{n=[]}":                        "a.vgdl:1: column 5: x has no time: give both --at and --time, or put a clause such as <2006-12-13@08:00, 1:00:00>",
		"x = ClusterOf(n)[1]{\nn=[Memroy > 1]}":            "a.vgdl:2: column 4: no site has the attribute Memroy; did you mean Memory?",
		"x = ClusterOf(n)[1][rank=Price]{n=[]}":            "in config.yaml, or use one of Arch, Clock, Cores, Features,",
	} {
		r := request(t, src, nil, Site{Site: model.Site{Name: "a"}}.with(nil, "Clock", "1"))
		r.Base.Window = model.Window{}
		_, err := Compose(r)
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", src, err, want)
		}
	}
}

func TestRefusalsGiveEachReason(t *testing.T) {
	a, b := cluster("a", nodes("n", 1, "opteron"), nodes("x", 1, "xeon")), cluster("b", nodes("n", 1, "ib", "opteron"))
	for _, c := range []struct {
		Request
		want string
	}{
		{request(t, twoSlots, nil, b, Site{Site: model.Site{Name: "c"}}), `a.vgdl: no site can serve cluster1 (line 2, 16 cores)
  b  cluster1: no node has [Processor == "Itanium 2"]; Processor is ib, opteron there
  c  cluster1: has not answered, so its nodes are not known; berth site check c says why
  b  cluster2: could serve it alone
  c  cluster2: has not answered, so its nodes are not known; berth site check c says why`},
		{request(t, `x = TightBagOf(n)[17]{n=[Features == "opteron"]}`, nil, a, b), `a.vgdl: no site can serve x (line 1, 17 cores), nor can sites with high bandwidth under "links:" in config.yaml
  a/batch  x: needs 17 cores, has 16 (of nodes with [Features == "opteron"])
  b/batch  x: needs 17 cores, has 16`},
		{request(t, singleSlot, link(999e6, time.Millisecond, "a", "b"), a, b), `a.vgdl: the aggregates can't be had with the network that they ask for; relax it, or declare it under "links:" in config.yaml
  a  clr: could serve it alone
  b  clr: could serve it alone`},
		{request(t, singleSlot, nil, a), `a.vgdl: the aggregates can't be had all at once; ask for fewer cores, or for times that do not overlap
  a  clr: could serve it alone`},
	} {
		_, err := Compose(c.Request)
		if _, ok := errors.AsType[*model.NoQueueError](err); !ok || err.Error() != c.want {
			t.Errorf("got\n%v\nwant\n%s", err, c.want)
		}
	}
}

// BenchmarkCompose has 100 sites of 500 nodes in three classes, linked in tens.
func BenchmarkCompose(b *testing.B) {
	var sites []Site
	var links []model.Link
	for i := range 100 {
		big := nodes("big", 50, "opteron")
		big.Memory *= 4
		name := fmt.Sprint("s", i)
		sites = append(sites, cluster(name, nodes("i", 150, "itanium2"), nodes("o", 300, "opteron"), big).
			with(nil, "Clock", fmt.Sprint(2000+i)).with(nodes("i", 150).Names, "Processor", "Itanium 2"))
		if i%10 == 0 {
			links = append(links, link(1e10, time.Millisecond)...)
		}
		links[i/10].Sites = append(links[i/10].Sites, name)
	}
	for _, c := range [][2]string{
		{"two-slots", twoSlots},
		{"single-slot", singleSlot},
		{"ranked-range", "x = ClusterOf(n)[8:100000][rank = Nodes * Clock]{n=[]}"},
		{"split-bag", "x = TightBagOf(n)[1000:1000000]{n=[]}"},
		{"64-parts", "x = TightBagOf(c)[2:64]{c = ClusterOf(n)[100:5000]{n=[]}}"},
		{"refused", "x = TightBagOf(c)[11]{c = ClusterOf(n)[4000]{n=[]}}"},
	} {
		b.Run(c[0], func(b *testing.B) {
			r := request(b, c[1], links, sites...)
			for b.Loop() {
				if _, err := Compose(r); (err != nil) != (c[0] == "refused") {
					b.Fatal(err)
				}
			}
		})
	}
}
