package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := group(&cobra.Command{Use: "token", Short: "Make, list and revoke the bearer tokens of a shared broker"})
	cmd.AddCommand(a.tokenCreateCommand())
	return cmd
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var want client.TokenRequest
	var expires string
	cmd := &cobra.Command{
		Use:   "create USER",
		Short: "Print a new bearer token",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			life, err := model.ParseDuration(expires)
			if err != nil {
				return model.Invalidf("--expires: %v", err)
			}
			want.User, want.Seconds = args[0], life.Seconds()
			made, err := ask(cmd.Context(), a, (*client.Client).CreateToken, want)
			if err == nil {
				fmt.Fprintln(a.stdout, made.Secret)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&want.Role, "role", "", "user, operator or peer (default user)")
	cmd.Flags().StringVar(&expires, "expires", "90d", "how long it lasts")
	return cmd
}
