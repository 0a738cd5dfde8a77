package gridengine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// cell is what submissions need to know of a site.
type cell struct {
	user                    string
	desc                    model.Description
	parallel                map[string][]environment // by queue
	memory, gpus, exclusive resource
	exclusiveIn             map[string]bool // the queues that offer it
}

// environment is a parallel environment.
type environment struct {
	name  string
	rule  string // how its slots are spread over hosts
	slots int    // the most that it has
}

// resource is an entry of the complex. It has no name if the site has none such.
type resource struct {
	name       string
	consumable string // NO, YES for each slot, or JOB or HOST for once
	fallback   string // what a job gets that does not ask
}

// known returns the cell, and discovers it if that has not been done.
func (d *Driver) known(ctx context.Context) (*cell, error) {
	if d.cell.Load() == nil {
		if _, err := d.Describe(ctx); err != nil {
			return nil, err
		}
	}
	return d.cell.Load(), nil
}

// Describe implements [site.Driver].
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	info, err := d.Link.Info(ctx)
	if err != nil {
		return model.Description{}, err
	}
	c := &cell{}
	var complexes, queues, help, projects, managers, reservers, reservations, groups string
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	ask := func(needed bool, text *string, argv ...string) {
		group.Go(func() error {
			out, err := d.Query(groupCtx, command.Timeout, argv...)
			if err == nil {
				*text = strings.TrimSpace(out)
			} else if needed || model.AsFault(err).CutsLink() {
				return err
			}
			return nil
		})
	}
	ask(true, &c.user, "id", "-un")
	ask(true, &complexes, "qconf", "-sc")
	ask(true, &queues, "qconf", "-sq", "*")
	ask(false, &groups, "id", "-Gn")
	ask(false, &help, "qstat", "-help")
	ask(false, &projects, "qconf", "-sprjl") // it fails where there are none
	ask(false, &managers, "qconf", "-sm")
	ask(false, &reservers, "qconf", "-su", "arusers")
	ask(false, &reservations, "qrstat", "-xml")
	if err := group.Wait(); err != nil {
		return model.Description{}, err
	}

	c.readComplexes(complexes)
	shown := slices.DeleteFunc([]string{"mem_total", c.gpus.name, c.exclusive.name}, func(name string) bool { return name == "" })
	l, _, err := d.list(ctx, "-f", "-r", "-s", "a", "-U", c.user, "-F", strings.Join(shown, ","))
	if err != nil {
		return model.Description{}, err
	}
	settings := records(queues, "qname")
	if c.describe(&l, settings); len(c.desc.Partitions) == 0 {
		return model.Description{}, errors.New("no queue takes batch jobs from " + c.user + "; ask the site's administrators for access")
	}
	if c.parallel, err = d.environments(ctx, settings); err != nil {
		return model.Description{}, err
	}
	skew, err := d.Link.Skew(ctx)
	if err != nil {
		return model.Description{}, err
	}

	version, _, _ := strings.Cut(help, "\nusage")
	desc := &c.desc
	desc.Scheduler = strings.TrimSpace("Grid Engine " + version[strings.LastIndexAny(version, " \n")+1:])
	desc.Owner, desc.Lag, desc.Accounts = forecast.Hash(c.user), command.Lag(info), strings.Fields(projects)
	desc.OneNodeSlots = true
	desc.Reservations = readReservations(reservations, skew)
	allowed := strings.Fields(managers)
	for _, list := range records(reservers, "name") {
		allowed = append(allowed, words(list["entries"])...)
	}
	desc.MayReserve = (d.Site.Reserve == nil || *d.Site.Reserve) && slices.ContainsFunc(allowed, func(name string) bool {
		return name == c.user || strings.HasPrefix(name, "@") && slices.Contains(strings.Fields(groups), name[1:])
	})
	d.cell.Store(c)
	return *desc, nil
}

// readComplexes picks the site's resources for memory, GPUs and whole nodes from "qconf -sc".
func (c *cell) readComplexes(text string) {
	all := map[string]resource{}
	for line := range strings.Lines(text) {
		// name, shortcut, type, relation, requestable, consumable, default
		if f := strings.Fields(line); len(f) >= 7 && f[4] != "NO" {
			if all[f[0]] = (resource{f[0], f[5], f[6]}); f[3] == "EXCL" {
				c.exclusive = all[f[0]]
			}
		}
	}
	counted := func(names ...string) resource {
		for _, name := range names {
			if r, ok := all[name]; ok && r.consumable != "NO" {
				return r
			}
		}
		return resource{}
	}
	// Where none is counted, the node must be large enough. "qsub -w e" would refuse any amount of mem_free.
	c.memory = cmp.Or(counted("h_vmem", "m_mem_free", "mem_free", "virtual_free", "h_rss", "mem", "h_data"), all["mem_total"])
	c.gpus = counted("gpu", "gpus", "ngpus", "gpu_card")
}

// describe makes a partition of each queue that takes the user's batch jobs, in the site's order.
func (c *cell) describe(l *listing, queues []map[string]string) {
	taken := map[string]float64{} // GPUs by host, since qstat shows only those that are left
	for _, i := range l.Instances {
		_, host := i.names()
		for _, j := range i.Jobs {
			n := command.Amount(j.Requests.get(c.gpus.name))
			if c.gpus.consumable == "YES" {
				n *= float64(j.Slots)
			}
			taken[host] += n
		}
	}
	subordinate := map[string]bool{}
	for _, q := range queues {
		for _, word := range words(q["subordinate_list"]) {
			subordinate[word] = true
		}
	}
	slices.SortStableFunc(queues, func(a, b map[string]string) int {
		return cmp.Compare(command.Amount(general(a["seq_no"])), command.Amount(general(b["seq_no"])))
	})

	c.desc.Load, c.exclusiveIn = l.load(), map[string]bool{}
	for _, q := range queues {
		p := model.Partition{Name: q["qname"], Preemptible: subordinate[q["qname"]], MaxTime: command.Limit(general(q["h_rt"]))}
		for _, i := range l.Instances {
			queue, host := i.names()
			if queue != p.Name || i.Slots == 0 || !strings.ContainsAny(i.Type, "BP") {
				continue
			}
			c.exclusiveIn[queue] = c.exclusiveIn[queue] || i.Resources.get(c.exclusive.name) != ""
			node := model.Shape{Cores: int(i.Slots), Memory: size(i.Resources.get("mem_total"))}
			if n := int(math.Round(command.Amount(i.Resources.get(c.gpus.name)) + taken[host])); n > 0 {
				node.GPUs = map[string]int{"": n}
			}
			p.AddNode(host, node)
		}
		if len(p.Shapes) > 0 {
			c.desc.Partitions = append(c.desc.Partitions, p)
		}
	}
	if len(c.desc.Partitions) > 0 {
		c.desc.Partitions[max(slices.IndexFunc(c.desc.Partitions, func(p model.Partition) bool { return !p.Preemptible }), 0)].Default = true
	}
}

// environments returns the parallel environments of each queue.
func (d *Driver) environments(ctx context.Context, queues []map[string]string) (map[string][]environment, error) {
	byQueue, byName := map[string][]environment{}, map[string]environment{}
	for _, q := range queues {
		for _, name := range words(overridden.ReplaceAllString(q["pe_list"], " ")) {
			if _, seen := byName[name]; !seen {
				text, err := d.Query(ctx, command.Timeout, "qconf", "-sp", name)
				if err != nil {
					return nil, err
				}
				for _, pe := range records(text, "pe_name") {
					byName[name] = environment{name, pe["allocation_rule"], command.Count(pe["slots"])}
				}
			}
			byQueue[q["qname"]] = append(byQueue[q["qname"]], byName[name])
		}
	}
	return byQueue, nil
}

// readReservations returns the user's own reservations by their numbers, without those of bids.
func readReservations(text string, skew time.Duration) (usable []model.Reservation) {
	list, _ := decode[struct {
		All []struct {
			ID    string `xml:"id"`
			Name  string `xml:"name"`
			Start string `xml:"start_time"`
			End   string `xml:"end_time"`
		} `xml:"ar_summary"`
	}]("qrstat", text)
	for _, r := range list.All {
		if model.FindTag(r.Name) == "" {
			usable = append(usable, model.Reservation{
				Name: r.ID, From: command.OnOurClock(readTime(r.Start), skew), Until: command.OnOurClock(readTime(r.End), skew),
			})
		}
	}
	return usable
}
