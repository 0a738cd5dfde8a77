package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/yamldoc"
)

const poolExample = `[a, "-p 2222 me@b", {name: c, ssh: me@c, cores: 8}]`

// A machine is a site, with the line that names it.
type machine struct {
	Site
	line int
}

// decodePool returns a resolved site for each of the hosts of an entry. pool has the entry's other settings.
func decodePool(pool Site, entry, hosts *yamldoc.Node) ([]machine, error) {
	pool.Kind = cmp.Or(strings.ToLower(pool.Kind), KindHost)
	switch {
	case pool.Kind != KindHost:
		return nil, yamldoc.ErrorAt(entry.LineOf("hosts"), "hosts: only a host site has this, and %s is a %s site; leave it out, or change the kind", pool.Name, pool.Kind)
	case pool.SSH != "":
		return nil, yamldoc.ErrorAt(entry.LineOf("ssh"), "ssh: %s has hosts too; move this machine into that list", pool.Name)
	case hosts.Shape != yamldoc.List || len(hosts.Items) == 0:
		return nil, yamldoc.ErrorAt(hosts.Line, "hosts: want a list of one machine or more, such as %s", poolExample)
	}
	// With a stand-in for the machine, the pool's own mistakes are blamed on its own lines.
	shared := pool
	shared.SSH = "host"
	if p := shared.check(); p != nil {
		return nil, p.in(entry)
	}

	var machines []machine
	err := yamldoc.Each(maxSites, func(_ string, item *yamldoc.Node) error {
		s, err := decodeMachine(pool, item)
		machines = append(machines, machine{s, item.Line})
		return err
	})("hosts", hosts)
	return machines, err
}

func decodeMachine(pool Site, item *yamldoc.Node) (Site, error) {
	s := pool
	s.Name, s.Group = "", pool.Name
	var err error
	if item.Shape == yamldoc.Mapping {
		err = decoders(slices.DeleteFunc(s.fields(), func(f field) bool {
			return !slices.Contains([]string{"name", "ssh", "cores", "speed", "workdir"}, f.key)
		})).Decode(item)
		s.keepTilde(item)
	} else if !item.Null {
		s.SSH, err = item.Scalar("hosts")
	}
	if err != nil {
		return Site{}, err
	}
	if strings.TrimSpace(s.SSH) == "" {
		return Site{}, yamldoc.ErrorAt(item.Line, "hosts: this machine has no ssh destination; give each one, as in %s", poolExample)
	}
	if p := s.checkSSH(); p != nil {
		return Site{}, p.in(item)
	}
	s.Name = pool.Name + "." + cmp.Or(s.Name, hostName(s.SSH))
	if p := checkName(s.Name); p != nil {
		return Site{}, yamldoc.ErrorAt(item.Line, "hosts: %s; name this machine, as in {name: a, ssh: %s}", strings.TrimPrefix(p.msg, "name: "), quote(s.SSH))
	}
	s, p := s.resolve()
	if p != nil {
		return Site{}, p.in(item)
	}
	return s, nil
}

// hostName returns the host of a destination such as "-p 2222 me@host" or "ssh://me@host:2222".
func hostName(ssh string) string {
	words := strings.Fields(ssh)
	host, isURL := strings.CutPrefix(words[len(words)-1], "ssh://")
	host = host[strings.LastIndex(host, "@")+1:]
	if isURL {
		host, _, _ = strings.Cut(host, ":")
	}
	return host
}
