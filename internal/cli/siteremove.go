package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/model"
)

func (a *app) siteRemoveCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a site",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeSites,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.removeSite(cmd.Context(), args[0], force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "remove it although it has live bids, which are still seen to their end")
	return cmd
}

func (a *app) removeSite(ctx context.Context, name string, force bool) error {
	h, sites, err := findSites(name)
	if err != nil {
		return err
	}
	if sites[0].Implicit {
		return model.Invalidf("%s only stands in while no site is configured; berth site add replaces it", name)
	}
	before, err := ask(ctx, a, (*client.Client).Sites, false)
	if err != nil {
		return err
	}
	live := 0
	for _, view := range before.Sites {
		if slices.ContainsFunc(sites, func(s config.Site) bool { return s.Name == view.Name }) {
			live += view.LiveBids
		}
	}
	if live > 0 && !force {
		return fmt.Errorf("%s has %s; wait for those jobs or cancel them, or use --force", name, model.Count(live, "live bid"))
	}
	if err := config.RemoveSite(h.ConfigFile, name); err != nil {
		return err
	}
	a.notef("removed %s from %s", name, h.ConfigFile)
	after, err := ask(ctx, a, (*client.Client).Sites, false)
	if err != nil {
		return err
	}
	for _, s := range sites {
		if ssh, err := daemon.SSH(h, s); err == nil && ssh != nil && live == 0 {
			ssh.Logout(ctx)
		}
	}
	return present(a, after, silently)
}
