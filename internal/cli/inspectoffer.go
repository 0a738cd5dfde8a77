package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/model"
)

// offerInspection is what a WS-Agreement offer asks for. Its command is empty if it is for a slot.
type offerInspection struct {
	inspection
	Hosts         []string   `json:"hosts"`
	OS            *string    `json:"os"`
	Security      int        `json:"security"`
	Exclusive     bool       `json:"exclusive"`
	EarliestStart *time.Time `json:"earliest_start"`
	LatestFinish  *time.Time `json:"latest_finish"`
	Confidence    *float64   `json:"confidence"`
	Budget        *string    `json:"budget"`
	Penalty       *string    `json:"penalty"`
}

func (a *app) inspectOffer(name string, content []byte) error {
	o, err := wsag.Read(name, content, time.Local)
	if err != nil {
		return err
	}
	x := offerInspection{
		inspection: inspection{
			Format: "ws-agreement", Name: stated(o.Name), Command: append([]string{}, o.Command...), Nodes: stated(o.Nodes),
			Cores: max(o.Cores, o.Nodes, 1), GPUs: o.GPUs, TimeS: stated(o.Time.Seconds()), Tasks: 1, Notices: append([]string{}, o.Notices...),
			MemoryBytes: stated(model.Request{Nodes: o.Nodes, Memory: model.Memory{Bytes: o.Memory, Per: model.PerNode}}.TotalMemory()),
		},
		Hosts: append([]string{}, o.Hosts...), OS: stated(o.OS), Security: o.Security, Exclusive: o.Exclusive,
		EarliestStart: stated(o.Start.Value.UTC()), LatestFinish: stated(o.End.Value.UTC()), Confidence: stated(o.Confidence.Value),
	}
	if x.Nodes == nil && len(o.Command) > 0 {
		x.Nodes = new(1)
	}
	if o.Price.At != nil {
		x.Budget = new(o.Price.Value.String())
	}
	if o.Penalty.At != nil {
		x.Penalty = new(o.Penalty.Value.String())
	}
	return present(a, x, printOfferInspection)
}

func printOfferInspection(w io.Writer, x offerInspection) {
	t := newTable(w)
	x.sizeFields(t, "")
	if x.TimeS != nil {
		t.field("Time", lengthText(x.TimeS))
	}
	t.field("Command", commandLine(x.Command))
	t.field("Hosts", strings.Join(x.Hosts, ", "))
	t.field("System", orZero(x.OS))
	if x.Security > 0 {
		t.field("Security", fmt.Sprint(x.Security))
	}
	if x.Exclusive {
		t.field("Exclusive", "yes")
	}
	t.field("Earliest start", clock(x.EarliestStart))
	t.field("Latest finish", clock(x.LatestFinish))
	if x.Confidence != nil {
		t.field("Confidence", model.Percent(*x.Confidence))
	}
	t.field("Budget", orZero(x.Budget))
	t.field("Penalty", orZero(x.Penalty))
	t.field("Notices", strings.Join(x.Notices, "\n"))
	t.flush()
}
