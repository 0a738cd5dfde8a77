package jsdl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/xmldoc"
)

// The namespaces of a description.
const (
	Namespace      = "http://schemas.ggf.org/jsdl/2005/11/jsdl"
	posixNamespace = Namespace + "-posix"
	berthNamespace = "urn:berth:jsdl"
)

// systems are JSDL's names for the systems that it lists and a site may run.
var systems = map[string]string{"linux": "LINUX", "darwin": "MACOS", "freebsd": "FreeBSD"}

// Definition returns the job as a JobDefinition, in the order that the schema demands.
func (j Job) Definition() *xmldoc.Node { return j.definition(nil, nil) }

func (j Job) definition(staging []*xmldoc.Node, sweep *xmldoc.Node) *xmldoc.Node {
	identity := xmldoc.If(j.Name != "", xmldoc.Element("jsdl:JobIdentification", xmldoc.Leaf("jsdl:JobName", j.Name)))
	description := xmldoc.Element("jsdl:JobDescription", append([]*xmldoc.Node{identity, j.application(), j.resources()}, staging...)...)
	return xmldoc.Element("jsdl:JobDefinition", description, sweep).With("xmlns:jsdl", Namespace)
}

func (j Job) application() *xmldoc.Node {
	var posix []*xmldoc.Node
	name := "posix:Executable"
	for _, word := range j.Command {
		posix, name = append(posix, verbatim(name, word)), "posix:Argument"
	}
	for i, name := range []string{"posix:Input", "posix:Output", "posix:Error"} {
		posix = append(posix, xmldoc.If(j.Streams[i] != "", verbatim(name, j.Streams[i])))
	}
	posix = slices.DeleteFunc(posix, func(n *xmldoc.Node) bool { return n == nil })
	if j.Chdir != "" {
		posix = append(posix, verbatim("posix:WorkingDirectory", j.Chdir))
	}
	for _, variable := range j.Env {
		name, value, _ := strings.Cut(variable, "=")
		posix = append(posix, verbatim("posix:Environment", value).With("name", name))
	}
	if j.Time > 0 {
		posix = append(posix, xmldoc.Leaf("posix:WallTimeLimit", strconv.FormatInt(int64((j.Time+time.Second-1)/time.Second), 10)))
	}
	return xmldoc.If(j.Application != "" || len(posix) > 0, xmldoc.Element("jsdl:Application",
		xmldoc.If(j.Application != "", xmldoc.Leaf("jsdl:ApplicationName", j.Application)),
		xmldoc.If(len(posix) > 0, xmldoc.Element("posix:POSIXApplication", posix...).With("xmlns:posix", posixNamespace)),
	))
}

// verbatim keeps spaces at the ends of a text from being taken for padding.
func verbatim(name, text string) *xmldoc.Node {
	n := xmldoc.Leaf(name, text)
	if text != strings.TrimSpace(text) {
		n.With("xml:space", "preserve")
	}
	return n
}

func (j Job) resources() *xmldoc.Node {
	var hosts []*xmldoc.Node
	for _, host := range j.Hosts {
		hosts = append(hosts, xmldoc.Leaf("jsdl:HostName", host))
	}
	exact := func(name string, n int64) *xmldoc.Node {
		return xmldoc.If(n > 0, xmldoc.Element(name, xmldoc.Leaf("jsdl:Exact", strconv.FormatInt(n, 10))))
	}
	own := func(name string, n int) *xmldoc.Node {
		return xmldoc.If(n > 0, xmldoc.Leaf(name, strconv.Itoa(n)).With("xmlns:berth", berthNamespace))
	}
	return xmldoc.Element("jsdl:Resources",
		xmldoc.If(len(hosts) > 0, xmldoc.Element("jsdl:CandidateHosts", hosts...)),
		xmldoc.If(j.Exclusive, xmldoc.Leaf("jsdl:ExclusiveExecution", "true")),
		xmldoc.If(j.OS != "", xmldoc.Element("jsdl:OperatingSystem",
			xmldoc.Element("jsdl:OperatingSystemType", xmldoc.Leaf("jsdl:OperatingSystemName", cmp.Or(systems[j.OS], "other"))),
			xmldoc.If(systems[j.OS] == "", xmldoc.Leaf("jsdl:Description", j.OS)),
		)),
		exact("jsdl:IndividualPhysicalMemory", j.Memory),
		exact("jsdl:TotalCPUCount", int64(j.Cores)),
		exact("jsdl:TotalResourceCount", int64(j.Nodes)),
		own("berth:TotalGPUCount", j.GPUs),
		own("berth:SecurityLevel", j.Security),
	)
}
