package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/jsdl"
	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/model"
)

// TakeOffer submits the job of a WS-Agreement offer, or if it has nothing to run, books its slot.
func (d *Daemon) TakeOffer(ctx context.Context, owner string, in client.JobSpec) (client.Booking, error) {
	if !wsag.Is(in.Script.Name, in.Script.Content) { // it would be run as a script
		return client.Booking{}, &model.InvalidError{File: in.Script.Name, Msg: "this is not XML: want a WS-Agreement offer"}
	}
	return d.take(ctx, owner, in, intake.IsJob(in))
}

// AgreementTemplate returns what the sites can be asked for, as WS-Agreement.
func (d *Daemon) AgreementTemplate(ctx context.Context, owner string) ([]byte, error) {
	sites, err := d.Sites(ctx, owner, true)
	if err != nil {
		return nil, err
	}
	settings, err := d.reload(ctx)
	t := wsag.Template{Start: wallTime().Truncate(time.Hour).Add(2 * time.Hour), Confidence: settings.Strategy.Confidence, Penalty: settings.Strategy.Penalty}
	pools := map[string]int{} // the cores of each, since a slot may spread over them
	for _, s := range sites {
		stated, current := settings.Site(s.Name)
		if !current || s.Denied != nil {
			continue
		}
		if stated.Group != "" && !slices.Contains(t.Sites, stated.Group) {
			t.Sites = append(t.Sites, stated.Group)
		}
		t.Sites = append(t.Sites, s.Name)
		for _, p := range s.Partitions {
			if widen(&t, p); stated.Group != "" {
				pools[stated.Group] += p.Cores
				t.Cores = max(t.Cores, pools[stated.Group])
			}
		}
	}
	return t.Document(), err
}

// widen raises a template's limits to those of a partition.
func widen(t *wsag.Template, p client.Partition) {
	nodes, cores, longest := 0, 0, model.MaxDuration
	for _, shape := range p.Shapes {
		nodes, cores, t.NodeCores = nodes+shape.Nodes, cores+shape.Nodes*shape.Cores, max(t.NodeCores, shape.Cores)
		t.NodeMemory = max(t.NodeMemory, *cmp.Or(shape.MemoryBytes, new(model.PiB))) // where memory is not counted, any is granted
	}
	if p.MaxTimeS != nil {
		longest = time.Duration(*p.MaxTimeS) * time.Second
	}
	t.Nodes, t.Cores, t.Longest = max(t.Nodes, nodes), max(t.Cores, cores), max(t.Longest, longest)
}

// AgreementDocument returns an agreement, or one of its contracts, as WS-Agreement.
func (d *Daemon) AgreementDocument(ctx context.Context, owner, id string) ([]byte, error) {
	records, err := d.agreement(ctx, owner, id)
	if err != nil {
		return nil, err
	}
	s := records.Slots[0]
	view, parts := agreementView(records, s), asked(records, s)
	a := wsag.Agreement{Job: describe(parts), Confidence: view.Confidence, Price: s.Promise.Price, Penalty: s.Promise.Penalty}
	if view.Name != nil {
		a.Job.Name = *view.Name
	}
	u := view.Undertaking
	if i := slices.IndexFunc(view.Contracts, func(c client.Contract) bool { return c.ID == id }); i >= 0 {
		c := s.Promise.Contracts[i] // which is for cores and time alone
		u, a = view.Contracts[i].Undertaking, wsag.Agreement{Job: jsdl.Job{Name: a.Job.Name, Hosts: []string{c.Site}}, Price: c.Price, Penalty: c.Penalty}
	}
	a.ID, a.Consumer, a.Provider, a.State = u.ID, u.Consumer, u.Provider, model.AgreementState(u.State)
	a.Terms = model.Terms{Cores: u.Cores, Length: u.LatestFinish.Sub(u.LatestStart), Window: model.Window{Earliest: u.EarliestStart, Latest: u.LatestStart}}
	return a.Document(), nil
}

// describe returns what the parts of a slot ask for besides cores and time. Variables are left out,
// since they may hold secrets and an agreement is for showing.
func describe(parts []*model.Spec) jsdl.Job {
	spec := parts[0]
	j := jsdl.Job{OS: spec.OS, Security: spec.Security}
	if len(parts) > 1 {
		return j
	}
	r := spec.Request
	j.Hosts, j.GPUs, j.Exclusive, j.Memory = spec.Sites, r.TotalGPUs(), r.Exclusive, r.TotalMemory()/int64(r.MinNodes())
	if r.Nodes > 0 && r.TotalCores()%r.Nodes == 0 {
		j.Nodes = r.Nodes
	}
	if spec.Script == nil {
		j.Command, j.Chdir = spec.Command, spec.Chdir
	} else if len(spec.Command) > 0 {
		j.Application = spec.Command[0] // a script's name is no program at a site
	}
	return j
}
