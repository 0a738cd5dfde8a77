// Package bpdl reads and writes the description of a site or a broker in the Broker Property Description Language.
//
// No schema of that language is public. bpdl.xsd is Berth's own, made from the nine fields that its authors name.
package bpdl

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/jsdl"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

// Namespace is that of bpdl.xsd.
const Namespace = "urn:berth:bpdl"

// Description is what a site can do, and how well it has done.
type Description struct {
	ID           string   `json:"id"`
	Kind         string   `json:"kind"`
	Address      string   `json:"address"`
	PollS        float64  `json:"poll_s"`
	Security     int      `json:"security"`
	Capabilities []string `json:"capabilities"`
	Measured     []Figure `json:"performance"`
	Predicted    []Figure `json:"prediction"`
}

// Figure is one number, which may hold only for the jobs with a property, or for one queue.
type Figure struct {
	Name  string  `json:"name"`
	Of    string  `json:"of,omitempty"`
	Value float64 `json:"value"`
}

// Is reports whether a file is meant as BPDL.
func Is(file string, data []byte) bool {
	return xmldoc.Is(file, data) && bytes.Contains(bytes.ToLower(bytes.ReplaceAll(data, []byte{0}, nil)), []byte("brokerid"))
}

// elements are the kinds of capability that have one of their own, in the schema's order.
var elements = [][2]string{{"Middleware", model.Middleware}, {"JobType", model.JobType}, {"RemoteFileAccess", model.FileAccess}}

// Read reads a description. Errors are *model.InvalidError.
func Read(file string, data []byte) (d Description, err error) {
	root, err := xmldoc.Read(file, data)
	if err != nil {
		return d, err
	}
	face := root.Child("Interface")
	if d = (Description{ID: root.Child("BrokerID").Text(), Kind: face.Child("Type").Text(), Address: face.Child("Address").Text()}); d.ID == "" {
		return d, root.Errorf("it has no BrokerID; want BPDL, as berth site describe writes it")
	}
	number := func(n *xmldoc.Node) float64 {
		f, bad := strconv.ParseFloat(cmp.Or(n.Text(), "0"), 64)
		if bad != nil || !(f >= 0 && f < 1e15) {
			err = cmp.Or(err, n.Wants("a number, 0 or more"))
		}
		return f
	}
	d.PollS, d.Security = number(root.Child("Monitoring").Child("Interval")), int(number(root.Child("Security").Child("Level")))
	capabilities := jsdl.Policies(root.Child("SDL"))
	for _, e := range elements {
		for _, n := range root.All(e[0]) {
			capabilities = append(capabilities, e[1]+"="+n.Text())
		}
	}
	for _, n := range root.All("Property") {
		capabilities = append(capabilities, n.Text())
	}
	figures := func(list *xmldoc.Node) []Figure {
		all := []Figure{}
		for _, n := range list.All("Figure") {
			all = append(all, Figure{n.Attr("name"), n.Attr("of"), number(n)})
		}
		return all
	}
	d.Capabilities = append([]string{}, model.Capabilities(capabilities...)...)
	d.Measured, d.Predicted = figures(root.Child("PerformanceMetrics")), figures(root.Child("Prediction"))
	return d, err
}

// mbsdlWords are MBSDL's spellings of the values that it lists.
var mbsdlWords = []string{"ScheduleByCpu", "ScheduleByMemory", "ScheduleByDiskSize", "RandomHost", "Checkpointing", "Rescheduling"}

// Document returns the description as BPDL. The ways in which the site schedules are in MBSDL inside it.
func (d Description) Document() []byte {
	number := func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
	children := []*xmldoc.Node{
		xmldoc.Leaf("BrokerID", d.ID),
		xmldoc.Element("Interface", xmldoc.Leaf("Type", d.Kind), xmldoc.If(d.Address != "", xmldoc.Leaf("Address", d.Address))),
		xmldoc.Element("Monitoring", xmldoc.Leaf("Interval", number(d.PollS))),
		xmldoc.Element("Security", xmldoc.Leaf("Level", strconv.Itoa(d.Security))),
	}
	rest := slices.Clone(d.Capabilities)
	take := func(element, kind string) (nodes []*xmldoc.Node) {
		rest = slices.DeleteFunc(rest, func(c string) bool {
			value, is := strings.CutPrefix(c, kind)
			if i := slices.IndexFunc(mbsdlWords, func(word string) bool { return strings.EqualFold(word, value) }); i >= 0 {
				value = mbsdlWords[i]
			}
			if is {
				nodes = append(nodes, xmldoc.Leaf(element, value))
			}
			return is
		})
		return nodes
	}
	for _, e := range elements {
		children = append(children, take(e[0], e[1]+"=")...)
	}
	sdl := xmldoc.Element("mbsdl:SDL",
		xmldoc.Element("mbsdl:QoS", take("mbsdl:FaultTorelanceMechanisms", model.FaultTolerance+"=")...),
		xmldoc.Element("mbsdl:Policy", take("mbsdl:PolicyName", model.SchedulingBy+"=")...),
	).With("xmlns:mbsdl", jsdl.MBSDLNamespace).With("name", "scheduling")
	figures := func(name string, all []Figure) *xmldoc.Node {
		var nodes []*xmldoc.Node
		for _, f := range all {
			n := xmldoc.Leaf("Figure", number(f.Value)).With("name", f.Name)
			if nodes = append(nodes, n); f.Of != "" {
				n.With("of", f.Of)
			}
		}
		return xmldoc.Element(name, nodes...)
	}
	children = append(append(children, take("Property", "")...), figures("PerformanceMetrics", d.Measured), figures("Prediction", d.Predicted), sdl)
	return xmldoc.Element("BPDL", children...).With("xmlns", Namespace).Document()
}
