package cli

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/bpdl"
	"github.com/berth/berth/internal/model"
)

func (a *app) siteDescribeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "describe NAME",
		Short:             "Write a site's capabilities, performance and predictions as BPDL",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeSites,
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := a.describe(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return present(a, d, func(w io.Writer, d bpdl.Description) { _, _ = w.Write(d.Document()) })
		},
	}
}

func (a *app) describe(ctx context.Context, name string) (d bpdl.Description, err error) {
	list, err := ask(ctx, a, (*client.Client).Sites, true)
	i := slices.IndexFunc(list.Sites, func(s client.Site) bool { return s.Name == name })
	if i < 0 {
		return d, cmp.Or(err, model.Invalidf("there is no site %q; berth site list shows them", name))
	}
	s := list.Sites[i]
	d = bpdl.Description{
		ID: s.Name, Kind: s.Kind, Address: cmp.Or(orZero(s.SSH), orZero(s.URL)), PollS: s.PollS, Security: s.Security, Capabilities: s.Capabilities,
		Predicted: []bpdl.Figure{}, Measured: []bpdl.Figure{
			{Name: "slowdown", Value: s.Slowdown}, {Name: "contracts_kept", Value: float64(s.ContractsKept)}, {Name: "contracts_broken", Value: float64(s.ContractsBroken)},
		},
	}
	for _, p := range s.Partitions {
		d.Measured = append(d.Measured, bpdl.Figure{Name: "cores", Of: p.Name, Value: float64(p.Cores)}, bpdl.Figure{Name: "free_cores", Of: p.Name, Value: float64(p.FreeCores)})
	}
	for _, r := range s.Reliability {
		of := orZero(r.Property)
		d.Measured = append(d.Measured, bpdl.Figure{Name: "succeeded", Of: of, Value: r.Succeeded}, bpdl.Figure{Name: "failed", Of: of, Value: r.Failed})
		d.Predicted = append(d.Predicted, bpdl.Figure{Name: "reliability", Of: of, Value: r.Chance})
	}
	// The waits are those of one core for an hour. A site that can't run that has none.
	forecast, _ := a.broker.Forecast(ctx, client.JobSpec{Sites: []string{name}, Cores: 1, TimeS: 3600})
	for _, q := range forecast.Queues {
		if of := orZero(q.Queue); q.Wait != nil {
			d.Predicted = append(d.Predicted, bpdl.Figure{Name: "median_wait_s", Of: of, Value: q.Wait.MedianS}, bpdl.Figure{Name: "wait_bound_s", Of: of, Value: q.Wait.BoundS})
		}
	}
	return d, nil
}
