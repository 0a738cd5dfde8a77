// Package wsag reads WS-Agreement offers, and writes templates and agreements.
//
// The service is a JSDL job description, and its time is wsag4j's TimeConstraint, whose Duration is in minutes.
package wsag

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/jsdl"
	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

// maxNotices keeps a large document from burying the terminal.
const maxNotices = 20

// Stated is a value with its element, for messages that name the line. Without one, it was not stated.
type Stated[T any] struct {
	Value T
	At    *xmldoc.Node
}

// Offer is what a document asks for. Its Time is the duration, wherever that was stated.
type Offer struct {
	jsdl.Job
	Start, End Stated[time.Time] // the earliest start and the latest finish
	Expires    Stated[time.Time]
	Confidence Stated[float64]
	Price      Stated[model.Amount] // the most that it will pay
	Penalty    Stated[model.Penalty]
	Notices    []string // of what it states and Berth leaves out
}

// Is reports whether a file is to be read as an offer. Any XML is, so that it is never run as a script.
func Is(file string, data []byte) bool { return xmldoc.Is(file, data) && !jsdl.Is(file, data) }

// Read reads an AgreementOffer, an Agreement or a filled Template. Times that name no zone are in the one
// given. Errors are *model.InvalidError.
func Read(file string, data []byte, zone *time.Location) (*Offer, error) {
	root, err := xmldoc.Read(file, data)
	if err != nil {
		return nil, err
	}
	if !root.Is("AgreementOffer", "Agreement", "Template") {
		return nil, root.Errorf("<%.40s> is no WS-Agreement document: want an AgreementOffer, an Agreement or a filled Template; berth agreement template writes one", root.Name)
	}
	var t terms
	t.gather(root.Child("Terms"))
	switch {
	case len(t.jobs) == 0:
		return nil, root.Errorf("this document describes no compute job: want a JSDL JobDefinition in a ServiceDescriptionTerm; berth agreement template writes one")
	case len(t.jobs) > 1:
		return nil, t.jobs[1].Errorf("this is a second job description; put each job in an offer of its own")
	case len(t.times) > 1:
		return nil, t.times[1].Errorf("this is a second %s; keep one", t.times[1].Name)
	}

	o := &Offer{}
	if o.Job, err = jsdl.Read(t.jobs[0]); err != nil {
		return nil, err
	}
	o.Name = cmp.Or(o.Name, root.Child("Name").Text())
	root.Skip("Name", "CreationConstraints")
	if err := o.readContext(root.Child("Context"), zone); err != nil {
		return nil, err
	}
	for _, constraint := range t.times {
		if err := o.readTimes(constraint, zone); err != nil {
			return nil, err
		}
	}
	if len(o.Command) == 0 && o.Cores+o.Nodes+o.GPUs == 0 && o.Memory == 0 {
		return nil, t.jobs[0].Errorf("this document describes no compute job: it has neither an Executable nor a TotalCPUCount; add one")
	}
	for _, g := range t.guarantees {
		if err := o.readGuarantee(g); err != nil {
			return nil, err
		}
	}
	if o.Application != "" && len(o.Command) == 0 {
		o.Notices = append(o.Notices, t.jobs[0].Notef("the application %.40q has no Executable, so this asks only for machines", o.Application))
	}
	o.tellOf(root.Unread())
	return o, nil
}

// terms is the terms of a document, by what they are about.
type terms struct{ jobs, times, guarantees []*xmldoc.Node }

func (t *terms) gather(group *xmldoc.Node) {
	group.Skip("ServiceProperties") // they only name things, for guarantees to use
	for _, term := range group.Children() {
		before := len(t.jobs) + len(t.times) + len(t.guarantees)
		switch {
		case term.Is("All", "ExactlyOne", "OneOrMore"):
			t.gather(term.Take())
		case term.Is("GuaranteeTerm"):
			t.guarantees = append(t.guarantees, term)
		case term.Is("ServiceDescriptionTerm"):
			t.jobs = append(t.jobs, term.All("JobDescription")...)
			for _, definition := range term.All("JobDefinition") {
				t.jobs = append(t.jobs, definition.All("JobDescription")...)
			}
			t.times = append(t.times, term.All("TimeConstraint", "AllocationTimeConstraint")...)
			if len(t.jobs)+len(t.times)+len(t.guarantees) > before {
				term.Take()
			}
		}
		if group.Is("ExactlyOne", "OneOrMore") && len(t.jobs)+len(t.times)+len(t.guarantees) > before {
			return // one alternative is enough, and the others are told of
		}
	}
}

func (o *Offer) readContext(context *xmldoc.Node, zone *time.Location) (err error) {
	if role := context.Child("ServiceProvider"); strings.EqualFold(role.Text(), "AgreementInitiator") {
		return role.Errorf("ServiceProvider: this offers machines to Berth, and asks for none; want AgreementResponder")
	}
	context.Skip("AgreementInitiator", "AgreementResponder", "TemplateId", "TemplateName", stateElement)
	o.Expires, err = readTime(context.Child("ExpirationTime"), zone)
	return err
}

func (o *Offer) readTimes(constraint *xmldoc.Node, zone *time.Location) error {
	var badStart, badEnd error
	o.Start, badStart = readTime(constraint.Child("StartTime"), zone)
	o.End, badEnd = readTime(constraint.Child("EndTime"), zone)
	duration := constraint.Child("Duration")
	minutes, err := jsdl.Whole(duration, "minutes", int64(model.MaxDuration/time.Minute))
	if err := cmp.Or(badStart, badEnd, err); err != nil {
		return err
	}
	if duration != nil && o.Time > 0 && minutesOf(o.Time) != minutes {
		return duration.Errorf("Duration is %d minutes, but WallTimeLimit is %s; make them agree, or keep one", minutes, model.FormatDuration(o.Time))
	}
	o.Time = cmp.Or(o.Time, time.Duration(minutes)*time.Minute)
	if o.Start.At == nil || o.End.At == nil {
		return nil
	}
	switch window := o.End.Value.Sub(o.Start.Value); {
	case window <= 0:
		return o.End.At.Errorf("the window is impossible: EndTime %s is not after StartTime %s; correct one", o.End.At.Text(), o.Start.At.Text())
	case window < o.Time:
		return o.End.At.Errorf("the window is impossible: it is %s long, and the duration is %s; widen it, or ask for fewer minutes",
			model.FormatDuration(window), model.FormatDuration(o.Time))
	case o.Time == 0 && window > model.MaxDuration:
		return o.End.At.Errorf("the window is too long to fill: add a Duration, in minutes")
	default:
		o.Time = cmp.Or(o.Time, window)
	}
	return nil
}

func minutesOf(d time.Duration) int64 { return int64((d + time.Minute - 1) / time.Minute) }

func readTime(n *xmldoc.Node, zone *time.Location) (stated Stated[time.Time], err error) {
	if n == nil {
		return stated, nil
	}
	s := strings.Replace(strings.ToUpper(n.Text()), " ", "T", 1)
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700"} {
			if t, err := time.Parse(clock+offset, s); err == nil {
				return Stated[time.Time]{t, n}, nil
			}
		}
		if t, err := time.Parse(clock, s); err == nil {
			if t, err = model.WallClock(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), zone); err != nil {
				return stated, n.Errorf("%s %s: %v", n.Name, s, err)
			}
			return Stated[time.Time]{t, n}, nil
		}
	}
	return stated, n.Wants("a time such as 2027-01-31T10:00:00Z")
}

// readGuarantee takes a guarantee of confidence or of price. Any other stays unread.
func (o *Offer) readGuarantee(g *xmldoc.Node) error {
	kpi := strings.ToLower(g.Peek("ServiceLevelObjective").Peek("KPITarget").Peek("KPIName").Text())
	if kpi != "confidence" && kpi != "price" {
		return nil
	}
	g.Take().Skip("ServiceScope")
	target := g.Child("ServiceLevelObjective").Child("KPITarget")
	target.Skip("KPIName")
	level := target.Child("CustomServiceLevel", "Target")
	if level == nil {
		return target.Errorf("the %s has no value; give it one in a CustomServiceLevel", kpi)
	}
	read := o.readPrice
	if kpi == "confidence" {
		read = o.readConfidence
	}
	if err := read(level); err != nil {
		return err
	}

	values := g.Child("BusinessValueList")
	values.Skip("Importance")
	if price := compensation(values.Peek("Reward")); price != nil {
		if err := o.readPrice(price); err != nil {
			return err
		}
	}
	penalty := values.Peek("Penalty")
	if p, err := model.ParsePenalty(penalty.Peek("ValueExpression").Text()); err == nil && o.Penalty.At == nil {
		o.Penalty = Stated[model.Penalty]{p, compensation(penalty)}
	}
	return nil
}

// compensation takes a Penalty or a Reward, and returns its value. Berth knows no currency, so a
// ValueUnit stays unread.
func compensation(n *xmldoc.Node) *xmldoc.Node {
	n.Take().Skip("AssessmentInterval")
	return n.Child("ValueExpression")
}

// readConfidence keeps the highest that is stated, as readPrice keeps the lowest: that meets them all.
func (o *Offer) readConfidence(n *xmldoc.Node) error {
	digits, percent := strings.CutSuffix(n.Text(), "%")
	if percent {
		digits = strings.TrimSpace(digits) + "e-2" // dividing would round
	}
	p, err := strconv.ParseFloat(digits, 64)
	if valid := err == nil && p > 0 && p < 1; !valid {
		return n.Errorf("the confidence %.40q: want a chance above 0 and below 1, such as 0.95 or 95%%", n.Text())
	}
	if p > o.Confidence.Value {
		o.Confidence = Stated[float64]{p, n}
	}
	return nil
}

func (o *Offer) readPrice(n *xmldoc.Node) error {
	price, err := model.ParseAmount(n.Text())
	if err != nil {
		return n.Errorf("the price %.40q: %v", n.Text(), err)
	}
	if o.Price.At == nil || price < o.Price.Value {
		o.Price = Stated[model.Amount]{price, n}
	}
	return nil
}

func (o *Offer) tellOf(unread []*xmldoc.Node) {
	for i, n := range unread {
		if i == maxNotices {
			o.Notices = append(o.Notices, n.Notef("from here on, %d more elements are left out", len(unread)-i))
			return
		}
		what := n.Name
		if detail := cmp.Or(n.Attr("Name"), n.Text()); detail != "" {
			what += fmt.Sprintf(" %.40q", detail)
		}
		o.Notices = append(o.Notices, n.Notef("%s is left out: Berth does not honour it", what))
	}
}
