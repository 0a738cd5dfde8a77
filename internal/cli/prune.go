package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) pruneCommand() *cobra.Command {
	var opts client.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune [ID...]",
		Short: "Remove old jobs and slots, and their files here and at the sites",
		Long: `Remove the jobs and slots that ended over 30 days ago, or those that are named: their records, their
logs, and the folders that Berth made for them at the sites, with any results that --out did not bring back.
A folder of your own is never touched. What has files at a site that can't be reached stays for a later prune.`,
		Example: `  berth prune --older-than 7d --dry-run
  berth prune j17 s20`,
		ValidArgsFunction: a.completeIDs,
		RunE: func(cmd *cobra.Command, ids []string) error {
			opts.IDs = ids
			pruned, err := ask(cmd.Context(), a, (*client.Client).Prune, opts)
			if err != nil {
				return err
			}
			err = present(a, pruned, printPruned)
			a.tellKept(pruned.Kept)
			if slices.ContainsFunc(pruned.Kept, func(k client.Kept) bool { return k.Failed || slices.Contains(ids, k.ID) }) {
				return errors.Join(err, exitCode(exitFailed))
			}
			return err
		},
	}
	cmd.Flags().Var(value{"DURATION", func(s string) error {
		age, err := model.ParseDuration(s)
		opts.OlderThanS = new(age.Seconds())
		return err
	}}, "older-than", "remove those that ended longer ago than this (default 30d)")
	userFlag(cmd, &opts.User)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be removed, and remove nothing")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "also remove jobs whose results may exist only at a site, and those of sites that were removed")
	return cmd
}

func printPruned(w io.Writer, p client.Pruned) {
	verb := "removed"
	if p.DryRun {
		verb = "would remove"
	}
	if len(p.Jobs)+len(p.Slots) == 0 {
		fmt.Fprintln(w, verb, "nothing")
	}
	if len(p.Jobs) > 0 {
		fmt.Fprintf(w, "%s %s: %s\n", verb, model.Count(len(p.Jobs), "job"), someOf(p.Jobs))
	}
	if len(p.Slots) > 0 {
		fmt.Fprintf(w, "%s %s: %s\n", verb, model.Count(len(p.Slots), "slot"), someOf(p.Slots))
	}
}

// tellKept gives each reason once.
func (a *app) tellKept(kept []client.Kept) {
	var reasons []string
	ids := map[string][]string{}
	for _, k := range kept {
		if ids[k.Reason] = append(ids[k.Reason], k.ID); len(ids[k.Reason]) == 1 {
			reasons = append(reasons, k.Reason)
		}
	}
	for _, reason := range reasons {
		a.notef("kept %s: %s", someOf(ids[reason]), reason)
	}
}

// someOf lists ids, and of many only the first few and the last.
func someOf(ids []string) string {
	const few = 10
	if len(ids) <= few+1 {
		return strings.Join(ids, " ")
	}
	return fmt.Sprintf("%s and %d more, up to %s", strings.Join(ids[:few], " "), len(ids)-few, ids[len(ids)-1])
}
