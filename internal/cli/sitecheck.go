package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// checkup is the outcome of trying sites.
type checkup struct {
	OK    bool        `json:"ok"`
	Steps []checkStep `json:"steps"`
}

type checkStep struct {
	Site   string `json:"site"`
	Step   string `json:"step"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func (a *app) siteCheckCommand() *cobra.Command {
	patience := 2 * time.Minute
	cmd := &cobra.Command{
		Use:               "check [NAME...]",
		Short:             "Try the whole path with a tiny job, and say what to mend",
		Long:              "Try the named sites, or all: log in, ask the scheduler, and run a job of one core and one minute that copies a file there and back.",
		ValidArgsFunction: completeSites,
		RunE: func(cmd *cobra.Command, names []string) error {
			if _, _, err := loadSettings(); err != nil {
				return err
			}
			if len(names) == 0 {
				names, _ = completeSites(nil, nil, "")
			}
			var sites []config.Site
			for _, name := range names {
				_, called, err := findSites(name)
				if err != nil {
					return err
				}
				sites = append(sites, called...)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			c := &checker{app: a, patience: patience, checkup: checkup{OK: true}}
			for _, s := range sites {
				c.width = max(c.width, len(s.Name))
			}
			for _, s := range sites {
				c.site = s.Name
				if err := c.check(ctx); err != nil {
					return err
				}
			}
			if err := present(a, c.checkup, silently); err != nil || c.OK {
				return err
			}
			return exitCode(exitFailed)
		},
	}
	cmd.Flags().Var(durationValue(&patience), "timeout", "how long to wait for the job to start and end (default 2m)")
	return cmd
}

type checker struct {
	*app
	checkup
	site     string
	width    int // of the longest name of a site
	patience time.Duration
}

func (c *checker) report(step string, ok bool, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	c.Steps, c.OK = append(c.Steps, checkStep{c.site, step, ok, detail}), c.OK && ok
	w, mark := c.stdout, "ok  "
	if c.json {
		w = c.stderr
	}
	if !ok {
		mark = "FAIL"
	}
	fmt.Fprintf(w, "%s  %-*s  %-7s  %s\n", mark, c.width, c.site, step, printable(detail))
}

func (c *checker) check(ctx context.Context) error {
	site, err := ask(ctx, c.app, (*client.Client).Reconnect, c.site)
	if err != nil {
		return err
	}
	if site.State != client.SiteUp {
		c.report("connect", false, "%s", trouble(site))
		return nil
	}
	c.report("connect", true, "%s, %s", orZero(site.Scheduler), model.Count(len(site.Partitions), "partition"))
	c.tell(site.Notices)

	dir, err := os.MkdirTemp("", "berth-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	token := rand.Text()
	if err := os.WriteFile(filepath.Join(dir, "there"), []byte(token), 0o600); err != nil {
		return err
	}
	spec := client.JobSpec{
		Name: "berth-check", Command: []string{"cp", "there", "back"}, Sites: []string{c.site},
		Cores: 1, MemoryBytes: 256 * model.MiB, TimeS: 60,
		SubmitDir: dir, Inputs: []string{"there"}, Outputs: []string{"back"}, Key: token,
	}
	if err := c.sendFiles(ctx, &spec); err != nil {
		return err
	}
	sub, err := ask(ctx, c.app, (*client.Client).Submit, spec)
	if codeFor(err) == exitNoRun {
		c.report("submit", false, "%v\nname a queue that takes small jobs under queues in config.yaml", err)
		return nil
	} else if err != nil {
		return err
	}
	job, err := c.await(ctx, sub.ID)
	if err != nil {
		return err
	}
	c.judge(job)
	if job.State == client.Succeeded {
		if job.ResultsHeld {
			if _, err := c.fetch(ctx, job, dir); err != nil {
				return err
			}
		}
		back, _ := os.ReadFile(filepath.Join(dir, "back"))
		if string(back) == token {
			c.report("files", true, "a file went there and came back")
		} else {
			c.report("files", false, "the job's result did not come back: %s", strings.Join(job.Notices, "; "))
		}
	}
	return nil
}

// await returns the job when it has ended, when each of its bids has failed, or when patience runs
// out. It leaves nothing queued.
func (c *checker) await(ctx context.Context, id string) (client.Job, error) {
	wait, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	job, err := watch(wait, c.app, (*client.Client).Watch, id, func(job client.Job) bool {
		return len(job.Bids) > 0 && !slices.ContainsFunc(job.Bids, func(b client.Bid) bool { return !failedBid(b) })
	})
	if !job.State.Final() {
		if _, err := ask(context.WithoutCancel(ctx), c.app, (*client.Client).Cancel, id); err != nil {
			return job, err
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return job, err
}

func failedBid(b client.Bid) bool {
	return b.State == string(model.BidRefused) || b.State == string(model.BidFailed)
}

func (c *checker) judge(job client.Job) {
	for _, b := range job.Bids {
		switch reason := orZero(b.Reason); {
		case b.NativeID != nil:
			c.report("submit", true, "%s took the job as %s", b.Queue, *b.NativeID)
			if failedBid(b) {
				c.report("pilot", false, "%s\nthe workdir must be a folder that the compute nodes share and can run programs from, and the site's setup must succeed; the pilot's log is in %s",
					reason, orZero(b.Folder))
			}
		case b.State == string(model.BidRefused) || b.State == string(model.BidUnknown):
			c.report("submit", false, "%s: %s\nin config.yaml, name the account under the site's queues, or drop or replace an option with its drop_options and add_options", b.Queue, reason)
		case failedBid(b):
			c.report("submit", false, "%s: %s", b.Queue, reason)
		}
	}

	waiting := slices.IndexFunc(job.Bids, func(b client.Bid) bool { return !failedBid(b) })
	switch {
	case job.State == client.Succeeded:
		c.report("run", true, "the job ran after %s", span(&job.SubmittedAt, job.StartedAt))
	case job.StartedAt != nil && job.State.Final():
		c.report("run", false, "the job %s: %s; see berth logs %s", job.State, cmp.Or(orZero(job.Reason), "exit code "+exitText(job)), job.ID)
	case waiting >= 0:
		c.report("run", false, "the job had not run after %s (%s), and was cancelled; if the queue is only busy, try a longer --timeout",
			model.FormatDuration(c.patience), bidSummary(job.Bids[waiting]))
	case len(job.Bids) == 0:
		c.report("submit", false, "no bid could be made; berth explain %s says why", job.ID)
	}
}
