package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

func (a *app) whoamiCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "whoami",
		Short: "Show who the broker takes you for, with your quotas and projects",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			caller, err := get(cmd.Context(), a, (*client.Client).Caller)
			if err != nil {
				return err
			}
			return present(a, caller, func(w io.Writer, c client.Caller) {
				t := newTable(w)
				t.field("user", c.User)
				t.field("role", c.Role)
				t.field("server", a.broker.server)
				t.field("until", clock(c.ExpiresAt))
				t.flush()
				fmt.Fprintln(w)
				printQuotas(w, c.Quotas)
			})
		},
	}
}

func printQuotas(w io.Writer, quotas []client.Quota) {
	count := func(used int, most *int) string {
		if most == nil {
			return strconv.Itoa(used)
		}
		return fmt.Sprintf("%d of %d", used, *most)
	}
	spent := func(l *client.Limit) string {
		if l == nil {
			return "no limit"
		}
		return l.Spent + " of " + l.Limit
	}
	t := newTable(w, "QUOTA", "CORES", "JOBS", "COST", "CORE-HOURS", "GPU-HOURS")
	for _, q := range quotas {
		t.row(cmp.Or(orZero(q.Project), "(your own)"), count(q.CoresInUse, q.Cores), count(q.JobsInUse, q.Jobs), spent(q.Cost), spent(q.CoreHours), spent(q.GPUHours))
	}
	t.flush()
}
