package pbs

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

type queue struct {
	Enabled      value  `json:"enabled"`
	Started      value  `json:"started"`
	RouteOnly    value  `json:"from_route_only"`
	Destinations value  `json:"route_destinations"`
	Partition    value  `json:"partition"`
	ChecksUsers  value  `json:"acl_user_enable"`
	Users        value  `json:"acl_users"`
	ChecksGroups value  `json:"acl_group_enable"`
	Groups       value  `json:"acl_groups"`
	Max          values `json:"resources_max"`
	Min          values `json:"resources_min"`
	Chunk        values `json:"default_chunk"`
}

// vnode is a host, or a part of one.
type vnode struct {
	State     value  `json:"state"`
	Queue     value  `json:"queue"`
	Partition value  `json:"partition"`
	Available values `json:"resources_available"`
	Assigned  values `json:"resources_assigned"`
}

func (d *Driver) inventory(ctx context.Context) (map[string]queue, map[string]vnode, error) {
	queues, err := d.status(ctx, "qstat", "-Q", "-f")
	if err != nil {
		return nil, nil, err
	}
	nodes, err := d.status(ctx, "pbsnodes", "-av")
	return queues.Queues, nodes.Nodes, err
}

// Describe implements [site.Driver].
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	info, err := d.Link.Info(ctx)
	if err != nil {
		return model.Description{}, err
	}
	servers, err := d.status(ctx, "qstat", "-B", "-f")
	if err != nil {
		return model.Description{}, err
	}
	queues, nodes, err := d.inventory(ctx)
	if err != nil {
		return model.Description{}, err
	}
	user, err := d.user(ctx)
	if err != nil {
		return model.Description{}, err
	}
	groups, _ := d.Query(ctx, command.Timeout, "id", "-Gn") // without them, the server judges
	me := identity{user, strings.Fields(groups)}

	desc := describe(queues, nodes, me)
	desc.Scheduler, desc.Owner, desc.Lag = strings.TrimSpace("PBS "+string(servers.Version)), forecast.Hash(user), command.Lag(info)
	for _, server := range servers.Servers {
		// Most sites that forbid reservations do so in hooks, which users can't see.
		desc.MayReserve = d.Site.Reserve != nil && *d.Site.Reserve && !server.Reserves.is("False")
		for i := range desc.Partitions {
			p := &desc.Partitions[i]
			p.Default, p.MaxTime = p.Name == string(server.DefaultQueue), cmp.Or(p.MaxTime, server.Max["walltime"].duration())
		}
	}
	text, _ := d.Query(ctx, command.Timeout, "pbs_rstat", "-f") // jobs can do without
	skew, err := d.Link.Skew(ctx)
	desc.Reservations = usable(readReservations(text), me, skew)
	return desc, err
}

// reservationQueue matches the names that PBS gives to the queues of reservations.
var reservationQueue = regexp.MustCompile(`^[RSM]\d+$`)

// describe makes a partition of each queue. PBS has no list of accounts, so a script's is passed on.
func describe(queues map[string]queue, nodes map[string]vnode, me identity) model.Description {
	desc := model.Description{NamesUnknown: true, OneNodeSlots: true, Load: model.Load{}}
	served := map[string][]string{}
	for name, q := range queues {
		served[name] = q.vnodes(name, nodes)
	}
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		if reservationQueue.MatchString(name) {
			continue
		}
		q, vnodes := queues[name], served[name]
		if q.Destinations != "" {
			vnodes = nil
			for destination := range strings.SplitSeq(string(q.Destinations), ",") {
				vnodes = append(vnodes, served[login(destination)]...)
			}
		}
		p := model.Partition{
			Name: name, Closed: q.closed(me), MaxTime: q.Max["walltime"].duration(), MinNodes: q.Min["nodect"].count(), MaxNodes: q.Max["nodect"].count(),
		}
		slices.Sort(vnodes)
		load := addHosts(&p, slices.Compact(vnodes), nodes)
		if q.Started.is("False") { // it takes jobs, and starts none
			load.FreeCores = 0
		}
		desc.Load[name] = load
		desc.Partitions = append(desc.Partitions, p)
	}
	return desc
}

func (q *queue) closed(me identity) string {
	switch {
	case !q.Enabled.is("True"):
		return "is not enabled"
	case q.RouteOnly.is("True"):
		return "takes jobs only from a routing queue"
	case q.ChecksUsers.is("True") && !admits(string(q.Users), me.user),
		q.ChecksGroups.is("True") && len(me.groups) > 0 && !admits(string(q.Groups), me.groups...):
		return "does not admit you"
	}
	return ""
}

// vnodes returns those that the queue's jobs can run on: the ones that are tied to it, or else those that
// are tied to no queue, and have what it adds to every chunk.
func (q *queue) vnodes(name string, nodes map[string]vnode) []string {
	byQueue := map[string][]string{}
	for id, n := range nodes {
		fits := q.Partition == "" || n.Partition == q.Partition
		for resource, want := range q.Chunk {
			if amount := want.bytes() > 0; !amount {
				fits = fits && slices.ContainsFunc(strings.Split(string(cmp.Or(n.Available[resource], "False")), ","), want.is)
			}
		}
		if fits {
			byQueue[string(n.Queue)] = append(byQueue[string(n.Queue)], id)
		}
	}
	if tied := byQueue[name]; len(tied) > 0 {
		return tied
	}
	return byQueue[""]
}

// addHosts adds up vnodes into the partition's hosts, and returns their load.
func addHosts(p *model.Partition, vnodes []string, nodes map[string]vnode) (load model.PartitionLoad) {
	hosts := map[string]model.Shape{}
	for _, id := range vnodes {
		n := nodes[id]
		name, cores := cmp.Or(string(n.Available["host"]), id), n.Available["ncpus"].count()
		host := hosts[name]
		host.Cores, host.Memory = host.Cores+cores, host.Memory+n.Available["mem"].bytes()
		if gpus := n.Available["ngpus"].count(); gpus > 0 {
			host.GPUs = map[string]int{"": host.GPUs[""] + gpus}
		}
		hosts[name] = host
		if load.Cores += cores; n.State == "free" {
			load.FreeCores += max(cores-n.Assigned["ncpus"].count(), 0)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if hosts[name].Cores > 0 {
			p.AddNode(name, hosts[name])
		}
	}
	return load
}
