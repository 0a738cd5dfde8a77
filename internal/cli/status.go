package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "status ID",
		Short:             "Print running, success or failed, for a workflow engine",
		Long:              "Print running, success or failed, as Snakemake's --cluster-status wants it. A job that waits counts as running.",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeIDs,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := ask(cmd.Context(), a, (*client.Client).Job, args[0])
			if err != nil {
				return err
			}
			type verdict struct {
				Status string `json:"status"`
			}
			v := verdict{"running"}
			if job.State == client.Succeeded && !job.ResultsIncomplete {
				v.Status = "success"
			} else if job.State.Final() {
				v.Status = "failed"
			}
			return present(a, v, func(w io.Writer, v verdict) { fmt.Fprintln(w, v.Status) })
		},
	}
}
