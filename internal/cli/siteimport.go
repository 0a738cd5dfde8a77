package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/model"
)

func (a *app) siteImportCommand() *cobra.Command {
	var h client.History
	cmd := &cobra.Command{
		Use:   "import NAME [LOG]",
		Short: "Learn a site's waits from its past jobs",
		Long: `Have a site's forecasts start over from its accounting, or from a job log (SWF, GWF or the output of
sacct, plain or gzipped; - is standard input). No user's name is kept.`,
		Example: "  berth site import alpha\n  " + joblog.SacctCommand + " > jobs.txt\n  berth site import alpha jobs.txt",
		Args:    arguments(1, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return completeSites(cmd, args, word)
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			h.Site = args[0]
			if _, _, err = findSite(h.Site); err == nil && len(args) > 1 {
				h.LogName = args[1]
				h.Log, err = readLog(h.LogName)
			}
			if err != nil {
				return err
			}
			result, err := a.importHistory(cmd.Context(), h)
			if err != nil {
				return err
			}
			if err := present(a, result, silently); err != nil || result.Outcome != client.ImportNoAccounting {
				return err
			}
			return exitCode(exitFailed)
		},
	}
	cmd.Flags().BoolVar(&h.Force, "force", false, "take the history even if the site has learnt from more waits than it holds")
	return cmd
}

func readLog(name string) ([]byte, error) {
	log, err := readInput(name, client.MaxLogBytes+1, wantLog)
	switch {
	case err != nil:
		return nil, err
	case len(log) == 0:
		return nil, &model.InvalidError{File: name, Msg: "the log is empty"}
	case len(log) > client.MaxLogBytes:
		return nil, &model.InvalidError{File: name, Msg: "the log is larger than " + model.FormatSize(client.MaxLogBytes) + "; gzip it, or keep only its latest jobs"}
	}
	return log, nil
}

// importHistory teaches a site, and says what came of it.
func (a *app) importHistory(ctx context.Context, h client.History) (client.Import, error) {
	slow := time.AfterFunc(3*time.Second, func() { a.notef("reading the past jobs of %s", h.Site) })
	result, err := ask(ctx, a, (*client.Client).Import, h)
	if slow.Stop(); err != nil {
		return result, err
	}
	a.tell(result.Notices)
	a.notef("%s", importSummary(result))
	return result, nil
}

func importSummary(r client.Import) string {
	switch r.Outcome {
	case client.ImportLearnt:
		return fmt.Sprintf("learnt the waits at %s from %s", r.Site, model.Count(r.Jobs, "past job"))
	case client.ImportKept:
		return fmt.Sprintf("nothing has changed: %s has already learnt from more waits (%d) than this history holds; --force takes it anyway", r.Site, r.Waits)
	case client.ImportEmpty:
		return fmt.Sprintf("the accounting of %s shows you no job that has started; forecasts there will learn from the queue", r.Site)
	default:
		return fmt.Sprintf("%s keeps no accounting, so forecasts there will learn from the queue; if you have a log of its jobs, run berth site import %[1]s LOG", r.Site)
	}
}
