package wsag

import (
	"fmt"
	"strconv"
	"time"

	"github.com/berth/berth/internal/format/jsdl"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

const (
	namespace       = "http://schemas.ggf.org/graap/2007/03/ws-agreement"
	timeNamespace   = "http://schemas.wsag4j.org/2009/07/wsag4j-scheduling-extensions"
	schemaNamespace = "http://www.w3.org/2001/XMLSchema"
	berthNamespace  = "urn:berth:agreement"

	stateElement = "State"
	templateID   = "berth"
	serviceName  = "compute"
)

// Agreement is an agreement between a user and Berth, or a contract between Berth and a site.
type Agreement struct {
	ID                 string
	Consumer, Provider string
	State              model.AgreementState
	Job                jsdl.Job // its cores and its time are taken from the terms
	Terms              model.Terms
	Confidence         float64 // 0 for a contract, which is firm
	Price, Penalty     model.Amount
}

// Document returns the agreement as an AgreementOffer with an AgreementId, since the schema has no
// element of its own for an agreement.
func (a Agreement) Document() []byte {
	job := a.Job
	job.Cores, job.Time = a.Terms.Cores, 0
	if a.Terms.Length%time.Minute != 0 { // a Duration can't say it
		job.Time = a.Terms.Length
	}
	values := []*xmldoc.Node{compensated("wsag:Penalty", a.Penalty.String()), compensated("wsag:Reward", a.Price.String())}
	promise := guarantee("Price", a.Price.String(), values...)
	if a.Confidence > 0 {
		promise = confidence(a.Confidence, values...)
	}
	return xmldoc.Element("wsag:AgreementOffer",
		xmldoc.Element("wsag:Context",
			xmldoc.Leaf("wsag:AgreementInitiator", a.Consumer),
			xmldoc.Leaf("wsag:AgreementResponder", a.Provider),
			xmldoc.Leaf("wsag:ServiceProvider", "AgreementResponder"),
			xmldoc.Leaf("wsag:TemplateId", templateID),
			xmldoc.Leaf("berth:"+stateElement, string(a.State)).With("xmlns:berth", berthNamespace),
		),
		allTerms(job, a.Terms, promise),
	).With("xmlns:wsag", namespace).With("wsag:AgreementId", a.ID).Document()
}

// Template is what a broker can be asked for. A limit of zero is none, or is not known.
type Template struct {
	Sites        []string
	Cores, Nodes int // of the largest queue
	NodeCores    int // of the largest node
	NodeMemory   int64
	Longest      time.Duration
	Start        time.Time // to suggest
	Confidence   float64
	Penalty      model.Penalty
}

// Document returns the template, filled in with a small request that can be offered as it is.
func (t Template) Document() []byte {
	length := time.Hour
	if t.Longest > 0 {
		length = min(length, max(t.Longest.Truncate(time.Minute), time.Minute))
	}
	terms := model.Terms{Length: length, Window: model.Window{Earliest: t.Start, Latest: t.Start.Add(time.Hour)}}
	return xmldoc.Element("wsag:Template",
		xmldoc.Element("wsag:Context",
			xmldoc.Leaf("wsag:AgreementResponder", "berth"),
			xmldoc.Leaf("wsag:ServiceProvider", "AgreementResponder"),
			xmldoc.Leaf("wsag:TemplateId", templateID),
		),
		allTerms(jsdl.Job{Cores: 1}, terms, confidence(t.Confidence, compensated("wsag:Penalty", t.Penalty.String()))),
		t.constraints(),
	).With("xmlns:wsag", namespace).With("xmlns:xs", schemaNamespace).With("wsag:TemplateId", templateID).Document()
}

func (t Template) constraints() *xmldoc.Node {
	item := func(name, prefix, space, path string, facets ...*xmldoc.Node) *xmldoc.Node {
		return xmldoc.Element("wsag:Item",
			xmldoc.Leaf("wsag:Location", fmt.Sprintf("declare namespace %s='%s';$this//%s", prefix, space, path)),
			xmldoc.Element("wsag:ItemConstraint", facets...),
		).With("wsag:Name", name)
	}
	upTo := func(most int64) []*xmldoc.Node {
		return []*xmldoc.Node{
			xmldoc.Element("xs:minInclusive").With("value", "1"),
			xmldoc.If(most > 0, xmldoc.Element("xs:maxInclusive").With("value", strconv.FormatInt(most, 10))),
		}
	}
	resource := func(name string, most int64) *xmldoc.Node {
		return item(name, "jsdl", jsdl.Namespace, "jsdl:"+name+"/jsdl:Exact", upTo(most)...)
	}
	var sites []*xmldoc.Node
	for _, name := range t.Sites {
		sites = append(sites, xmldoc.Element("xs:enumeration").With("value", name))
	}
	return xmldoc.Element("wsag:CreationConstraints",
		resource("TotalCPUCount", int64(t.Cores)),
		resource("TotalResourceCount", int64(t.Nodes)),
		resource("IndividualCPUCount", int64(t.NodeCores)),
		resource("IndividualPhysicalMemory", t.NodeMemory),
		item("Duration", "time", timeNamespace, "time:Duration", upTo(int64(t.Longest/time.Minute))...),
		item("HostName", "jsdl", jsdl.Namespace, "jsdl:HostName", sites...),
	)
}

func allTerms(job jsdl.Job, t model.Terms, promise *xmldoc.Node) *xmldoc.Node {
	describe := func(name string, n *xmldoc.Node) *xmldoc.Node {
		return xmldoc.Element("wsag:ServiceDescriptionTerm", n).With("wsag:Name", name).With("wsag:ServiceName", serviceName)
	}
	return xmldoc.Element("wsag:Terms", xmldoc.Element("wsag:All",
		describe("job", job.Definition()),
		describe("time", xmldoc.Element("time:TimeConstraint",
			xmldoc.If(!t.Window.Earliest.IsZero(), xmldoc.Leaf("time:StartTime", t.Window.Earliest.UTC().Format(time.RFC3339Nano))),
			xmldoc.Leaf("time:EndTime", t.Finish().UTC().Format(time.RFC3339Nano)),
			xmldoc.Leaf("time:Duration", strconv.FormatInt(minutesOf(t.Length), 10)),
		).With("xmlns:time", timeNamespace)),
		promise,
	))
}

func confidence(p float64, values ...*xmldoc.Node) *xmldoc.Node {
	return guarantee("Confidence", strconv.FormatFloat(p, 'f', -1, 64), values...)
}

func guarantee(kpi, level string, values ...*xmldoc.Node) *xmldoc.Node {
	return xmldoc.Element("wsag:GuaranteeTerm",
		xmldoc.Element("wsag:ServiceScope").With("wsag:ServiceName", serviceName),
		xmldoc.Element("wsag:ServiceLevelObjective", xmldoc.Element("wsag:KPITarget",
			xmldoc.Leaf("wsag:KPIName", kpi),
			xmldoc.Leaf("wsag:CustomServiceLevel", level),
		)),
		xmldoc.Element("wsag:BusinessValueList", values...),
	).With("wsag:Name", "as-agreed").With("wsag:Obligated", "ServiceProvider")
}

// compensated returns a Penalty or a Reward that is due once.
func compensated(name, value string) *xmldoc.Node {
	return xmldoc.Element(name,
		xmldoc.Element("wsag:AssessmentInterval", xmldoc.Leaf("wsag:Count", "1")),
		xmldoc.Leaf("wsag:ValueExpression", value),
	)
}
