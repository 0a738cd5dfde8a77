package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// applyNames keeps those of a script's names that the site knows, and notes the rest.
func (m *Match) applyNames(script *model.Script, p *model.Partition, desc *model.Description) {
	names, q := &script.Names, &m.Target.Queue
	if len(names.Partitions) > 0 && !slices.Contains(names.Partitions, q.Partition) {
		m.replaced("partition", strings.Join(names.Partitions, ","), q.Partition)
	}
	q.Account = m.choose("account", names.Account, q.Account, desc.NamesUnknown || slices.Contains(desc.Accounts, names.Account))
	q.QOS = m.choose("qos", names.QOS, q.QOS, desc.NamesUnknown || slices.Contains(desc.QOS, names.QOS))

	if names.Reservation != "" && names.Reservation != m.Target.Reservation {
		m.replaced("reservation", names.Reservation, m.Target.Reservation)
	}

	if nodes := within(p, names.Nodes); len(nodes) == len(names.Nodes) {
		m.Target.Nodes = nodes
	} else {
		m.replaced("nodelist", strings.Join(names.Nodes, ","), "")
	}
	m.Target.Exclude = append(m.Target.Exclude, within(p, names.Exclude)...)
}

// noteIdle tells of the directives that the site does not get, because they are another scheduler's.
func (m *Match) noteIdle(script *model.Script, kind string, desc *model.Description) {
	dialect := script.Dialect
	if len(script.Directives) == 0 || dialect == model.DialectSlurm && desc.Slurm || string(dialect) == kind && kind != "" {
		return
	}
	idle := make([]string, len(script.Directives))
	for i, d := range script.Directives {
		switch dialect {
		case model.DialectSlurm:
			idle[i] = "--" + d.Name
		case model.DialectHTCondor:
			idle[i] = d.Name
		default:
			idle[i] = dialect.Spell(d)
		}
	}
	m.Notices = append(m.Notices, fmt.Sprintf("without %s, these have no effect: %s", dialect.Title(), strings.Join(idle, " ")))
}

// choose returns the account or QOS to use: the queue's own, or else the script's if the site knows it.
func (m *Match) choose(option, scripted, configured string, known bool) string {
	switch {
	case scripted == "" || scripted == configured:
		return configured
	case configured == "" && known:
		return scripted
	}
	m.replaced(option, scripted, configured)
	return configured
}

func (m *Match) replaced(option, value, with string) {
	if with == "" {
		m.Notices = append(m.Notices, fmt.Sprintf("--%s=%s is not known there, and is left out", option, value))
	} else {
		m.Notices = append(m.Notices, fmt.Sprintf("--%s=%s is replaced by %s", option, value, with))
	}
}

// within returns those of the nodes that are in the partition.
func within(p *model.Partition, nodes []string) []string {
	var found []string
	for _, node := range nodes {
		if slices.ContainsFunc(p.Shapes, func(s model.Shape) bool { return slices.Contains(s.Names, node) }) {
			found = append(found, node)
		}
	}
	return found
}
