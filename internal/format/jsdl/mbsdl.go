package jsdl

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/xmldoc"
	"github.com/berth/berth/internal/model"
)

// MBSDLNamespace is that of the language for the scheduling of meta-brokers.
const MBSDLNamespace = "uri:MBSchedulingDescriptionLanguage"

// reschedules is how often a job that asks for rescheduling is started again.
const reschedules = 3

// readScheduling reads the MBSDL in a definition. Its schema makes most numbers compulsory, so 0 states nothing.
func (r *reader) readScheduling(definition *xmldoc.Node) error {
	found := definition.Find("SDL", "SDL_Type")
	if found == nil {
		return nil
	}
	sdl, spec, stated := found[0].Take(), &r.file.Spec, &r.file.Stated
	constraints, qos := sdl.Child("Constraints"), sdl.Child("QoS")
	need := func(kind string, values ...string) {
		if value := strings.Join(model.Capabilities(values...), "|"); value != "" {
			spec.Properties = append(spec.Properties, kind+"="+value)
		}
	}
	host := func(n *xmldoc.Node) {
		if n.Text() != "" {
			stated.Hosts = append(stated.Hosts, n.Text())
		}
	}
	var middleware []string
	for _, m := range constraints.All("Middleware") {
		middleware, stated.Credential = append(middleware, m.Child("DCIName").Text()), cmp.Or(stated.Credential, m.Child("ProxyName").Text())
		host(m.Child("ManagedResource"))
		stated.Project = cmp.Or(stated.Project, m.Child("VirtualOrganisation").Attr("name"))
	}
	need(model.Middleware, middleware...)
	for element, kind := range map[string]string{"JobType": model.JobType, "RemoteFileAccess": model.FileAccess} {
		for _, n := range constraints.All(element) {
			need(kind, n.Text())
		}
	}
	for _, other := range constraints.All("OtherConstraint") {
		switch name, value := other.Child("Name").Text(), other.Child("Value").Text(); strings.ToLower(name) {
		case "require":
			stated.Require = value
		case "prefer":
			stated.Prefer = value
		default:
			need(name, value)
		}
	}

	for _, n := range qos.All("FaultTorelanceMechanisms", "FaultToleranceMechanisms") {
		if strings.EqualFold(n.Text(), "Rescheduling") {
			spec.Retries = reschedules
		} else if strings.EqualFold(n.Text(), "Replication") {
			r.notes.Noticef(n.Line, "a job runs once, so Replication is taken as a race of bids")
			stated.Policy = string(model.Race)
		}
	}
	spec.Properties, spec.Wishes = model.Capabilities(spec.Properties...), Policies(sdl)
	switch strings.ToLower(sdl.Child("Policy").Child("PolicyName").Text()) {
	case "schedulebycpu":
		stated.Prefer = cmp.Or(stated.Prefer, "free_cores")
	case "schedulebymemory":
		stated.Prefer = cmp.Or(stated.Prefer, "node_memory_gb")
	case "randomhost":
		stated.Policy = string(model.Random)
	}
	if p := &r.file.Portable; qos.Child("EmailNotification").Text() != "" {
		p.MailTo, p.MailBegin, p.MailEnd = qos.Child("EmailNotification").Text(), true, true
	}
	host(qos.Child("AdvanceReservation").Child("ResourceName"))
	return r.readTerms(constraints, qos)
}

// Policies returns the ways of scheduling that an SDL element names, as capabilities.
func Policies(sdl *xmldoc.Node) (named []string) {
	for _, n := range sdl.Child("QoS").All("FaultTorelanceMechanisms", "FaultToleranceMechanisms") {
		if !strings.EqualFold(n.Text(), "Replication") {
			named = append(named, model.FaultTolerance+"="+n.Text())
		}
	}
	for _, policy := range sdl.All("Policy") {
		for _, n := range policy.All("PolicyName") {
			named = append(named, model.SchedulingBy+"="+n.Text())
		}
		for _, n := range policy.All("OtherPolicy", "LRMSPolicy") {
			named = append(named, n.Child("Name").Text()+"="+n.Child("Value").Text())
		}
	}
	var set []string
	for _, c := range model.Capabilities(named...) {
		if !strings.HasSuffix(c, "=") {
			set = append(set, c)
		}
	}
	return set
}

// readTerms reads the times, in seconds, the budget and the confidence.
func (r *reader) readTerms(constraints, qos *xmldoc.Node) (err error) {
	number := func(n *xmldoc.Node, unit string, most int64) int64 {
		if n.Text() == "" || n.Text() == "0" {
			return 0
		}
		value, bad := Whole(n, unit, most)
		err = cmp.Or(err, bad)
		return value
	}
	moment := func(n *xmldoc.Node) time.Time {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02Z07:00", time.DateOnly} {
			if t, bad := time.ParseInLocation(layout, n.Text(), cmp.Or(r.opts.Zone, time.Local)); bad == nil {
				return t
			}
		}
		if n.Text() != "" {
			err = cmp.Or(err, n.Wants("a date such as 2027-01-05, or a time such as 2027-01-05T10:00:00Z"))
		}
		return time.Time{}
	}
	stated, times := &r.file.Stated, constraints.Child("Time")
	stated.NotBefore, stated.At = moment(times.Child("StartTime")), moment(qos.Child("AdvanceReservation").Child("Date"))
	r.length = time.Duration(number(times.Child("Duration"), "seconds", maxSeconds)) * time.Second
	stated.Within = time.Duration(number(times.Child("TimeOut"), "seconds", maxSeconds)) * time.Second
	if budget := number(constraints.Child("Budget"), "units", int64(model.MaxAmount/model.One)); budget > 0 {
		stated.Budget = strconv.FormatInt(budget, 10)
	}
	for _, agreement := range qos.All("Agreement") {
		agreement.Skip("Target")
		stated.Confidence = max(stated.Confidence, min(float64(number(agreement.Child("ConfidenceLevel"), "percent", 100))/100, 0.99))
	}
	return err
}
