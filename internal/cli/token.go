package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := group(&cobra.Command{Use: "token", Short: "Make, list and revoke the bearer tokens of a shared broker"})
	cmd.AddCommand(a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	return cmd
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var want client.TokenRequest
	var life time.Duration
	cmd := &cobra.Command{
		Use:   "create [USER]",
		Short: "Print a new bearer token",
		Long: `Print a new bearer token. The broker keeps only its hash, so it can't be shown again.

With no USER it is one for yourself. On the broker's own machine, that can do all that you can there.`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			want.User, want.Seconds = strings.Join(args, ""), life.Seconds()
			made, err := ask(cmd.Context(), a, (*client.Client).CreateToken, want)
			if err != nil {
				return err
			}
			return present(a, made, func(w io.Writer, made client.NewToken) { fmt.Fprintln(w, made.Secret) })
		},
	}
	cmd.Flags().Var(textValue("ROLE", &want.Role), "role", "user, operator or peer (default: user, or for yourself your own)")
	cmd.Flags().Var(durationValue(&life), "expires", "how long it lasts (default: 90d)")
	return cmd
}

func (a *app) tokenListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List your tokens, or as an operator everybody's",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := get(cmd.Context(), a, (*client.Client).Tokens)
			if err != nil {
				return err
			}
			return present(a, list, func(w io.Writer, list client.TokenList) {
				t := newTable(w, "ID", "USER", "ROLE", "STATE", "CREATED", "EXPIRES")
				for _, token := range list.Tokens {
					t.row(token.ID, token.User, token.Role, token.State, clock(&token.CreatedAt), clock(&token.ExpiresAt))
				}
				t.flush()
			})
		},
	}
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke a token, and all that were made with it",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.Contains(args[0], "_") { // it would be in the audit trail
				return model.Invalidf("that is a token, and not its id; berth token list shows the ids")
			}
			token, err := ask(cmd.Context(), a, (*client.Client).RevokeToken, args[0])
			if err != nil {
				return err
			}
			return present(a, token, silently)
		},
	}
}
