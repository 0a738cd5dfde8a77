package cli

import (
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

func (a *app) auditCommand() *cobra.Command {
	opts := client.AuditOptions{Limit: 100}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List who did what on a shared broker, newest first",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			trail, err := ask(cmd.Context(), a, (*client.Client).Audit, opts)
			if err != nil {
				return err
			}
			return present(a, trail, func(w io.Writer, trail client.AuditTrail) {
				t := newTable(w, "TIME", "USER", "TOKEN", "FROM", "STATUS", "REQUEST", "SUBJECT")
				for _, act := range trail.Acts {
					t.row(clock(&act.At), act.User, act.Token, act.From, strconv.Itoa(act.Status), act.Method+" "+act.Path, act.Subject)
				}
				t.flush()
			})
		},
	}
	f := cmd.Flags()
	f.Var(textValue("NAME", &opts.User), "user", "list only this user's acts")
	f.Var(agoValue(&opts.Since), "newer-than", "list only those less long ago")
	f.Var(agoValue(&opts.Until), "older-than", "list only those longer ago")
	f.Var(countValue(&opts.Limit, 1), "limit", "list at most N (default: 100)")
	return cmd
}
