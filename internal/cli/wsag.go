package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/model"
)

func (a *app) agreementTemplateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "template",
		Short: "Write what can be asked for as a WS-Agreement template",
		Long:  "Write a WS-Agreement template with the limits of your sites. Once it is filled in, inspect, quote, book, submit and run take it as FILE.",
		Example: `  berth agreement template > offer.xml
  berth quote offer.xml`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.printXML(cmd.Context(), func(c *client.Client, ctx context.Context, _ string) ([]byte, error) { return c.AgreementTemplate(ctx) }, "")
		},
	}
}

// withXML gives agreement show its --xml.
func (a *app) withXML(show *cobra.Command) *cobra.Command {
	xml, plain := show.Flags().Bool("xml", false, "write it as WS-Agreement"), show.RunE
	show.RunE = func(cmd *cobra.Command, args []string) error {
		if *xml {
			return a.printXML(cmd.Context(), (*client.Client).AgreementXML, args[0])
		}
		return plain(cmd, args)
	}
	return show
}

// xmlDocument is how --json carries a document.
type xmlDocument struct {
	XML string `json:"xml"`
}

func (a *app) printXML(ctx context.Context, get func(*client.Client, context.Context, string) ([]byte, error), id string) error {
	document, err := ask(ctx, a, get, id)
	if err != nil {
		return err
	}
	return present(a, xmlDocument{string(document)}, func(w io.Writer, d xmlDocument) { fmt.Fprint(w, d.XML) })
}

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
			Format: "ws-agreement", Name: unlessZero(o.Name), Command: append([]string{}, o.Command...), Nodes: unlessZero(o.Nodes),
			Cores: max(o.Cores, o.Nodes, 1), GPUs: o.GPUs, TimeS: unlessZero(o.Time.Seconds()), Tasks: 1, Notices: append([]string{}, o.Notices...),
			MemoryBytes: unlessZero(model.Request{Nodes: o.Nodes, Memory: model.Memory{Bytes: o.Memory, Per: model.PerNode}}.TotalMemory()),
		},
		Hosts: append([]string{}, o.Hosts...), OS: unlessZero(o.OS), Security: o.Security, Exclusive: o.Exclusive,
		EarliestStart: unlessZero(o.Start.Value.UTC()), LatestFinish: unlessZero(o.End.Value.UTC()), Confidence: unlessZero(o.Confidence.Value),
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

func unlessZero[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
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
