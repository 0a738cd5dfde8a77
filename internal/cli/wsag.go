package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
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
