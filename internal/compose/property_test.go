package compose

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A world is random sites, links and a document. It judges compositions from the manual's rules, with
// none of the composer's code.
type world struct {
	*rand.Rand
	Request
	src   string
	names int
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

// newWorld's nodes are named for their one feature, and those with "fat" have more memory.
func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0))}
	var sites []Site
	var links []model.Link
	for i := range 1 + w.IntN(6) {
		fat := nodes("fat", w.IntN(2), "fat")
		fat.Memory *= 2
		s := cluster(fmt.Sprint("s", i), nodes("amd", w.IntN(4), "amd"), nodes("arm", w.IntN(3), "arm"), fat)
		for _, other := range sites {
			if w.IntN(3) > 0 {
				links = append(links, link(pick(w, 0, 1e8, 1e9), pick(w, 0, time.Millisecond, time.Second), s.Name, other.Name)...)
			}
		}
		sites = append(sites, s)
	}
	w.src = "x = " + w.chain(2)
	w.Request = request(t, w.src, links, sites...)
	return w
}

func (w *world) chain(depth int) string {
	w.names++
	text := fmt.Sprintf("a%d = %s (e) ", w.names, pick(w, "ClusterOf", "TightBagOf", "LooseBagOf"))
	clauses := pick(w, "", "", "[rank = Memory]") + pick(w, "", "", "<12/12/2006@10:30, 1h>", "<12/12/2006@11:00, 1h>")
	if depth > 0 && w.IntN(4) == 0 {
		text += pick(w, "[1]", "[2]", "[1:2]") + clauses + "{ e = " + w.chain(depth-1) + " }"
	} else {
		text += pick(w, "[4]", "[16]", "[24]", "[50]", "[8:90]") + clauses + "{ e = [" + pick(w, "", "", `Features == "amd"`, `Features != "arm"`) + "] }"
	}
	if w.names < 5 && w.IntN(2) == 0 {
		text += pick(w, " HighBW ", " LowBW ", " Close ", " Far ") + w.chain(depth)
	}
	return text
}

func (w *world) nodesOf(p *model.Spec, site string) (names []string) {
	for _, shape := range w.site(site).Description.Partitions[0].Shapes {
		names = append(names, shape.Names...)
	}
	if only, confined := p.Nodes[site]; confined {
		return only
	}
	return names
}

func (w *world) site(name string) *Site {
	return &w.Sites[slices.IndexFunc(w.Sites, func(s Site) bool { return s.Name == name })]
}

func (w *world) holds(c vgdl.Connector, a, b string) bool {
	var l model.Link
	if i := slices.IndexFunc(w.Links, func(l model.Link) bool { return slices.Contains(l.Sites, a) && slices.Contains(l.Sites, b) }); i >= 0 {
		l = w.Links[i]
	}
	isClose := a == b || l.Latency == time.Millisecond
	return map[vgdl.Connector]bool{vgdl.HighBW: a == b || l.Bandwidth == 1e9, vgdl.LowBW: true, vgdl.Close: isClose, vgdl.Far: !isClose}[c]
}

// everyChoice checks all the ways for two different parts, one from each list, to take a site each.
func everyChoice(ps, qs []*model.Spec, check func(p, q *model.Spec, a, b string)) {
	for _, p := range ps {
		for _, q := range qs {
			for _, a := range p.Sites {
				for _, b := range q.Sites {
					if p != q || a == b {
						check(p, q, a, b)
					}
				}
			}
		}
	}
}

// judge returns the parts of one copy of an aggregate. suffix is the numbers of that copy.
func (w *world) judge(t *testing.T, a *vgdl.Aggregate, suffix string, all []*model.Spec) (own []*model.Spec) {
	t.Helper()
	count := 0
	if a.Node != nil {
		own, count = w.judgeNodes(t, a, suffix, all)
	}
	for a.Node == nil && count < a.Max {
		inner := suffix
		if a.Max > 1 {
			inner += fmt.Sprint(".", count+1)
		}
		var members [][]*model.Spec
		for _, m := range a.Members {
			members = append(members, w.judge(t, m, inner, all))
		}
		if !slices.ContainsFunc(members, func(parts []*model.Spec) bool { return len(parts) > 0 }) {
			break
		}
		if slices.ContainsFunc(members, func(parts []*model.Spec) bool { return len(parts) == 0 }) {
			t.Errorf("%s%s lacks a member", a.Name, inner)
		}
		for i, c := range a.Connectors {
			everyChoice(members[i], members[i+1], func(p, q *model.Spec, x, y string) {
				if !w.holds(c, x, y) {
					t.Errorf("%s at %s and %s at %s are not %s", p.Name, x, q.Name, y, c)
				}
			})
		}
		own, count = append(own, slices.Concat(members...)...), count+1
	}
	if count > 0 && count < a.Min || count > a.Max {
		t.Errorf("%s%s has %d elements", a.Name, suffix, count)
	}
	everyChoice(own, own, func(p, q *model.Spec, x, y string) {
		both := slices.Concat(w.nodesOf(p, x), w.nodesOf(q, y))
		fat := strings.Count(strings.Join(both, " "), "fat")
		if a.Kind == vgdl.Cluster && (x != y || fat > 0 && fat < len(both)) || a.Kind == vgdl.TightBag && !w.holds(vgdl.HighBW, x, y) {
			t.Errorf("%s at %s and %s at %s are no %s", p.Name, x, q.Name, y, a.Kind)
		}
	})
	return own
}

func (w *world) judgeNodes(t *testing.T, a *vgdl.Aggregate, suffix string, all []*model.Spec) (own []*model.Spec, cores int) {
	t.Helper()
	start := ten.Latest
	if a.Time != nil {
		start = a.Time.Start
	}
	for _, p := range all {
		if !strings.HasPrefix(p.Name+".", a.Name+suffix+".") {
			continue
		}
		own, cores = append(own, p), cores+p.Request.Tasks
		if !p.Hold || len(p.Sites) == 0 || p.Request.Tasks < 1 || !p.Window.Fixed() || !p.Window.Latest.Equal(start) {
			t.Errorf("%+v", p)
		}
		for _, name := range p.Sites {
			if s := w.site(name); match.Queues(nil, p, &s.Site, s.Description)[0].Misfit != "" {
				t.Errorf("%s does not fit %s", p.Name, name)
			}
			for _, node := range w.nodesOf(p, name) {
				if !a.Node.Allows(vgdl.Node{"features": {node[:3]}}) {
					t.Errorf("%s may get %s of %s", p.Name, node, name)
				}
			}
		}
	}
	return own, cores
}

// schedule sends each part to any of its sites, and starts those that run at some time in any order,
// on any of their nodes.
func (w *world) schedule(t *testing.T, parts []*model.Spec, at time.Time) {
	t.Helper()
	used := map[string]int{}
	for _, i := range w.Perm(len(parts)) {
		p := parts[i]
		if at.Before(p.Window.Latest) || !at.Before(p.End()) {
			continue
		}
		site, left := pick(w, p.Sites...), p.Request.Tasks
		names := w.nodesOf(p, site)
		for _, j := range w.Perm(len(names)) {
			n := min(left, 16-used[site+names[j]])
			used[site+names[j]], left = used[site+names[j]]+n, left-n
		}
		if left > 0 {
			t.Errorf("%s finds no room at %s", p.Name, site)
		}
	}
}

func TestEveryChoiceOfSitesSatisfiesTheDocument(t *testing.T) {
	composed := 0
	for seed := range uint64(1000) {
		w := newWorld(t, seed)
		all, err := Compose(w.Request)
		if _, unmet := errors.AsType[*model.NoQueueError](err); unmet == (len(all) > 0) {
			t.Errorf("%d compositions, and %v", len(all), err)
		}
		composed += min(len(all), 1)
		for i, c := range all {
			var parts []*model.Spec
			for _, s := range c.Slots {
				parts = append(parts, s.Parts...)
			}
			if judged := w.judge(t, w.Document.Definitions[0], "", parts); len(judged) != len(parts) || i > 0 && c.Rank > all[i-1].Rank {
				t.Errorf("%d of %d parts were asked for, and the rank is %v", len(judged), len(parts), c.Rank)
			}
			for try := range 12 {
				w.schedule(t, parts, ten.Latest.Add(time.Duration(try%3)*30*time.Minute))
			}
			if t.Failed() {
				t.Fatalf("seed %d: %s\n%s", seed, w.src, outline(all)[i])
			}
		}
	}
	if composed < 400 {
		t.Errorf("only %d worlds had a composition to check", composed)
	}
}

// For chains of clusters on alike nodes, trying every assignment says whether there is one.
func TestWhatCanBeComposedIs(t *testing.T) {
	for seed := range uint64(500) {
		w := newWorld(t, seed)
		room := map[string]int{}
		for i, s := range w.Sites {
			w.Sites[i] = cluster(s.Name, nodes("n", 1+w.IntN(2)))
			room[s.Name] = 16 * w.Sites[i].Description.Partitions[0].Shapes[0].Count
		}
		src, widths, joints := "x =", []int{}, []vgdl.Connector{""}
		for i := range 2 + w.IntN(4) {
			widths = append(widths, pick(w, 8, 16, 24))
			src += fmt.Sprintf(" %s ClusterOf(n%d)[%d]{n%[2]d=[]}", joints[i], i, widths[i])
			joints = append(joints, pick(w, vgdl.HighBW, vgdl.LowBW, vgdl.Close, vgdl.Far))
		}
		var exists func(i int, last string) bool
		exists = func(i int, last string) bool {
			return i == len(widths) || slices.ContainsFunc(w.Sites, func(s Site) bool {
				room[s.Name] -= widths[i]
				defer func() { room[s.Name] += widths[i] }()
				return room[s.Name] >= 0 && (i == 0 || w.holds(joints[i], last, s.Name)) && exists(i+1, s.Name)
			})
		}
		if _, err := Compose(request(t, src, w.Links, w.Sites...)); (err == nil) != exists(0, "") {
			t.Fatalf("seed %d: %s: %v", seed, src, err)
		}
	}
}
