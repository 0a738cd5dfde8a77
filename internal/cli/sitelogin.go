package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/model"
)

func (a *app) siteLoginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a site that asks for a password or a code",
		Long: `Log in to a site by hand, and leave the connection open for the broker, which never prompts.
It lasts until the network, or the site, ends it.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeSites,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.loginAt(cmd.Context(), args[0]) },
	}
}

func (a *app) loginAt(ctx context.Context, name string) error {
	h, s, err := findSite(name)
	if err != nil {
		return err
	}
	ssh, err := daemon.SSH(h, s)
	if err != nil {
		return err
	} else if ssh == nil && !s.Delegate() {
		return model.Invalidf("%s is on this machine, and needs no login", name)
	}

	var site client.Site
	if ssh == nil || ssh.LoggedIn(ctx) {
		if site, err = ask(ctx, a, (*client.Client).Reconnect, name); err != nil {
			return err
		}
	}
	if ssh != nil && site.State != client.SiteUp && site.State != string(model.SiteUnavailable) {
		ssh.Logout(ctx)
		login := ssh.Login(ctx)
		login.Stdout, login.Stderr = os.Stderr, os.Stderr // it asks on the terminal
		if err := login.Run(); err != nil {
			return fmt.Errorf("ssh %s: %w", s.SSH, err)
		}
		if site, err = ask(ctx, a, (*client.Client).Reconnect, name); err != nil {
			return err
		}
	}
	if site.State != client.SiteUp {
		return errors.New(trouble(site))
	}
	a.notef("logged in to %s", name)
	return present(a, site, silently)
}
