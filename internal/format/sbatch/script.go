package sbatch

import (
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/model"
)

// spec takes the settings that the request has left, and what the body says about the job's needs.
func (r *reader) spec(c component, body []batch.Line) (model.Spec, error) {
	set := c.settings
	names, err := r.takeNames(set)
	if err != nil {
		return model.Spec{}, err
	}
	array, err := r.takeArray(set)
	if err != nil {
		return model.Spec{}, err
	}
	script := &model.Script{
		Names:       names,
		Streams:     takeStreams(set),
		Comment:     set.take("comment").value,
		Restartable: set.get("requeue").stated() || !set.get("no-requeue").stated() && requeuesItself(body),
		CallsSrun:   callsSrun(body),
	}
	if s := set.get("signal"); s.stated() {
		script.Warning = new(valueOf(s, parseWarning))
	}
	spec := model.Spec{
		Name:    set.take("job-name").value,
		Chdir:   set.take("chdir").value,
		Request: c.request,
		Script:  script,
		Array:   array,
		After:   takeDependency(set),
	}
	script.Directives = r.passThrough(set)
	return spec, nil
}

func takeStreams(set *settings) model.Streams {
	file := func(name string) string {
		pattern := set.take(name).value
		if strings.EqualFold(pattern, "none") {
			return "/dev/null"
		}
		return pattern
	}
	return model.Streams{
		Stdin:  file("input"),
		Stdout: file("output"),
		Stderr: file("error"),
		Append: valueOf(set.take("open-mode"), parseAppend),
	}
}

func (r *reader) takeNames(set *settings) (model.Names, error) {
	nodes, err := r.hosts(set.take("nodelist"))
	if err != nil {
		return model.Names{}, err
	}
	exclude, err := r.hosts(set.take("exclude"))
	return model.Names{
		Partitions:  splitList(set.take("partition").value),
		Account:     set.take("account").value,
		QOS:         set.take("qos").value,
		Reservation: set.take("reservation").value,
		Nodes:       nodes,
		Exclude:     exclude,
	}, err
}

func (r *reader) hosts(s setting) ([]string, error) {
	if strings.Contains(s.value, "/") {
		r.Refusef(s.line, "--%s %q: Berth does not read a file of nodes: name them in the directive", s.name, s.value)
		return nil, nil
	}
	hosts, err := hostlist.Expand(s.value)
	if err != nil {
		return nil, r.badValue(s, err)
	}
	return hosts, nil
}

// passThrough returns the settings that nothing took, less those that no site should get.
func (r *reader) passThrough(set *settings) []model.Directive {
	var directives []model.Directive
	for _, s := range set.list {
		switch {
		case s.refuse != "":
			r.Refusef(s.line, "--%s: %s", s.name, s.refuse)
			continue
		case s.drop != "":
			r.Noticef(s.line, "--%s is ignored: %s", s.name, s.drop)
			continue
		case s.notice != "" && !strings.EqualFold(s.value, "none"):
			r.Noticef(s.line, "--%s: %s", s.name, s.notice)
		}
		directives = append(directives, model.Directive{Name: s.name, Value: s.value, Plugin: s.plugin})
	}
	return directives
}
