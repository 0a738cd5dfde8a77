package sbatch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

var (
	anyPrefix = regexp.MustCompile(`^#(SBATCH|SLURM)`)
	alsoRead  = regexp.MustCompile(`^#(PBS|BSUB)`)
	bareValue = regexp.MustCompile(`^[\w.,:%/@=+&|-]*$`)
)

// Is reports whether the lines have an #SBATCH directive.
func Is(lines []batch.Line) bool {
	header, _ := batch.Split(lines)
	return slices.ContainsFunc(header, isDirective)
}

// portable picks out the directives that other schedulers have too.
func portable(script *model.Script) batch.Portable {
	p := batch.Portable{AllVariables: true}
	for _, d := range script.Directives {
		items := splitList(d.Value)
		has := func(words ...string) bool {
			return slices.ContainsFunc(items, func(item string) bool { return slices.Contains(words, strings.ToUpper(item)) })
		}
		_, notInFull := time.Parse(batch.BeginLayout, d.Value)
		switch {
		case d.Name == "mail-user":
			p.MailTo = d.Value
		case d.Name == "mail-type":
			p.MailBegin, p.MailEnd, p.MailAbort = has("ALL", "BEGIN"), has("ALL", "END"), has("ALL", "FAIL")
			for _, event := range items {
				if !slices.Contains([]string{"ALL", "BEGIN", "END", "FAIL", "NONE"}, strings.ToUpper(event)) {
					p.Rest = append(p.Rest, model.Directive{Name: d.Name, Value: event})
				}
			}
		case d.Name == "export" && !slices.ContainsFunc(items, func(item string) bool { return !batch.IsVariable(item) }):
			p.AllVariables = has("ALL")
			p.Exports = slices.DeleteFunc(items, func(item string) bool {
				return slices.Contains([]string{"ALL", "NONE", "NIL"}, strings.ToUpper(item))
			})
		case d.Name == "requeue":
			p.Rerun = true
		case d.Name == "begin" && notInFull == nil:
			p.Begin = d.Value
		case d.Name != "ignore-pbs":
			p.Rest = append(p.Rest, d)
		}
	}
	return p
}

// Write returns another format's file as a Slurm script, and notices of what is lost.
func Write(f *batch.File) ([]byte, []string, error) {
	w := batch.NewWriter(f, model.DialectSlurm, "#SBATCH ")
	spec, script := &w.Spec, f.Spec.Script
	option := func(name, value string) {
		switch {
		case value == "":
		case !batch.IsOneLine(value):
			w.Unwritable("--"+name, value)
		case bareValue.MatchString(value):
			w.Linef("--%s=%s", name, value)
		default:
			w.Linef(`--%s="%s"`, name, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value))
		}
	}
	option("job-name", spec.Name)
	for _, d := range Directives(spec.Request) {
		if option(d.Name, d.Value); d.Value == "" {
			w.Linef("%s", d)
		}
	}
	option("partition", strings.Join(script.Names.Partitions, ","))
	option("account", script.Names.Account)
	option("qos", script.Names.QOS)
	option("reservation", script.Names.Reservation)
	option("nodelist", strings.Join(script.Names.Nodes, ","))
	option("chdir", spec.Chdir)
	if a := spec.Array; a != nil {
		var ranges []string
		for _, r := range a.IDs {
			ranges = append(ranges, batch.FormatRange(r))
		}
		option("array", strings.TrimSuffix(fmt.Sprintf("%s%%%d", strings.Join(ranges, ","), a.Throttle), "%0"))
	}
	if ids := w.After(":"); ids != "" {
		option("dependency", "afterok:"+ids)
	}

	streams := script.Streams
	if streams.Apart && streams.Stderr == "" {
		streams.Stderr = "slurm-%j.err"
	}
	option("input", streams.Stdin)
	option("output", streams.Stdout)
	option("error", streams.Stderr)
	if streams.Append {
		option("open-mode", "append")
	}

	p, events := f.Portable, []string{}
	for i, on := range []bool{p.MailBegin, p.MailEnd, p.MailAbort} {
		if on {
			events = append(events, []string{"BEGIN", "END", "FAIL"}[i])
		}
	}
	option("mail-type", strings.Join(events, ","))
	option("mail-user", p.MailTo)
	option("begin", p.Begin)
	if p.Rerun {
		w.Linef("--requeue")
	}
	exports := []string{"ALL"} // without which srun's steps would get none
	for _, entry := range spec.Env {
		if strings.ContainsAny(entry, `,"'`) || !batch.IsOneLine(entry) {
			w.Unwritable("the variable", entry)
		} else {
			exports = append(exports, entry)
		}
	}
	if len(exports) > 1 {
		option("export", strings.Join(exports, ","))
	}
	if len(batch.Matching(f.Body, alsoRead)) > 0 {
		w.Linef("--ignore-pbs")
	}

	text, err := w.Script("", func(body []batch.Line) []batch.Line {
		header, _ := batch.Split(body)
		return batch.Matching(header, anyPrefix)
	})
	return text, w.Notices(), err
}
