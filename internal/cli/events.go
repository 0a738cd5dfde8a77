package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

func (a *app) eventsCommand() *cobra.Command {
	var follow bool
	var after int
	opts := client.FeedOptions{Limit: 100}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List the latest events of all jobs and slots",
		Long:  "List the latest events of all jobs and slots, oldest first. With -f and --json, each is a document on a line of its own.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.After = int64(after); after == 0 && cmd.Flags().Changed("after") {
				opts.After = -1
			}
			feed, err := ask(cmd.Context(), a, (*client.Client).Events, opts)
			switch {
			case err != nil:
				return err
			case follow:
				return a.followEvents(cmd.Context(), feed, opts)
			}
			return present(a, feed, printFeed)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing them as they come")
	cmd.Flags().Var(countValue(&opts.Limit, 1), "limit", "begin with at most N (default: 100)")
	cmd.Flags().IntVar(&after, "after", 0, "begin after the event with this `SEQ`")
	userFlag(cmd, &opts.User)
	cmd.AddCommand(&cobra.Command{
		Use:   "secret",
		Short: "Print the secret that your webhooks are signed with",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			secret, err := get(cmd.Context(), a, (*client.Client).WebhookSecret)
			if err != nil {
				return err
			}
			return present(a, secret, func(w io.Writer, s client.WebhookSecret) { fmt.Fprintln(w, s.Secret) })
		},
	})
	return cmd
}

// followEvents outlasts the broker, and misses nothing meanwhile.
func (a *app) followEvents(ctx context.Context, feed client.Feed, opts client.FeedOptions) (err error) {
	if opts.Wait, opts.Limit = true, maxPage; opts.After == 0 {
		opts.After = -1
	}
	for err == nil {
		for _, e := range feed.Events {
			if opts.After = e.Seq; a.json {
				err = json.NewEncoder(a.stdout).Encode(e)
			} else {
				printFeed(a.stdout, client.Feed{Events: []client.FeedEvent{e}})
			}
		}
		if err != nil {
			break
		}
		if feed, err = a.broker.Events(ctx, opts); gone(err) {
			err = a.broker.awaitRunning(ctx, 250*time.Millisecond)
		}
	}
	return err
}

func printFeed(w io.Writer, feed client.Feed) {
	for _, e := range feed.Events {
		fmt.Fprintf(w, "%s  %-6s %s\n", clock(&e.At), orZero(e.Subject), oneLine(e.Message))
	}
}
