package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/bpdl"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/kubernetes"
)

func (a *app) siteAddCommand() *cobra.Command {
	var s config.Site
	var shared bool
	var described string
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a site, and discover what it has",
		Example: `  berth site add alpha --ssh alpha-login
  berth site add beta --ssh me@beta.example.org --workdir /scratch/me/berth --queue gpu:proj42
  berth site add here                  # the Slurm cluster that this machine belongs to
  berth site add box --kind host --ssh me@box --cores 8
  berth site add desk --kind local     # this machine itself`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.Name = args[0]; cmd.Flags().Changed("shared") {
				s.Shared = &shared
			}
			if err := declare(&s, described); err != nil {
				return err
			}
			return a.addSite(cmd.Context(), s)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&s.SSH, "ssh", "", "the login node's `HOST`, as you would give it to ssh (default: run the commands here)")
	f.StringArrayVar(&s.SSHOptions, "ssh-option", nil, "one more `ARGUMENT` for ssh (repeatable)")
	f.StringVar(&s.Kind, "kind", "", "the `KIND` of site: slurm (the default), pbs, gridengine, htcondor, kubernetes, host, local, berth or tes")
	f.StringVar(&s.Workdir, "workdir", "", "a `FOLDER` that the compute nodes share (default ~/.berth)")
	f.BoolVar(&shared, "shared", true, "with =false: they share none, and their pilots call the broker")
	f.Var(value{"PARTITION[:ACCOUNT][+QOS]", func(text string) error {
		var q model.Queue
		text, q.QOS, _ = strings.Cut(text, "+")
		q.Partition, q.Account, _ = strings.Cut(text, ":")
		s.Queues = append(s.Queues, q)
		return nil
	}}, "queue", "a queue to bid at (repeatable; default: the site's default)")
	f.Var(pairsValue("K=V", &s.Env), "env", "a variable for the scheduler's commands (repeatable)")
	f.StringVar(&s.Setup, "setup", "", "shell `COMMANDS` to run before each job")
	f.Var(pairsValue("NAME=PATH", &s.Paths), "path", "data or software at the site, for --needs (repeatable)")
	f.Var(durationValue(&s.Poll), "poll", "list the queue at most once in this time (default 60s)")
	f.Var(durationValue(&s.MaxIdle), "max-idle", "how long a pilot may wait for work (default 5m)")
	f.Var(countValue(&s.MaxBids, 1), "max-bids", "the most bids to have there at once (default 100)")
	f.Var(countValue(&s.Cores, 1), "cores", "the cores of a host or local site to use (default: all)")
	f.StringArrayVar(&s.Capabilities, "capability", nil, "a `CAPABILITY` that it has, such as middleware=arc (repeatable)")
	f.StringVar(&described, "bpdl", "", "take its capabilities from this `FILE` of BPDL")
	f.StringVar(&s.URL, "url", "", "the `URL` of a peer, or of a TES service")
	f.StringVar(&s.TokenFile, "token-file", "", "the `FILE` with your bearer token for that")
	f.StringVar(&s.Pin, "pin", "", "its `KEY`, if it has made its own certificate")
	f.StringVar(&s.Storage, "storage", "", "the `URL` of a folder that a TES service and the broker can both use")
	f.StringVar(&s.Kubeconfig, "kubeconfig", "", "the `FILE` that leads to a Kubernetes cluster (default: as kubectl finds it)")
	f.StringVar(&s.Context, "context", "", "the `NAME` of one of its contexts (default: the current one)")
	f.StringVar(&s.Image, "image", "", "the `IMAGE` of the pods whose job names none")
	f.StringVar(&s.Pod, "pod", "", "a `FILE` with a Pod that every pod is based on")
	return cmd
}

func (a *app) addSite(ctx context.Context, s config.Site) error {
	h, before, err := loadSettings()
	if err != nil {
		return err
	}
	if s.Kind == "" {
		if s.Kind = config.KindSlurm; s.SSH == "" && (s.Cores > 0 || s.Name == config.KindLocal) {
			s.Kind = config.KindLocal
		}
	}
	for i := 1; i < len(s.SSHOptions); i++ { // in config.yaml they would start from its folder
		if flag := s.SSHOptions[i-1]; (flag == "-F" || flag == "-i") && !strings.HasPrefix(s.SSHOptions[i], "~") && s.SSHOptions[i] != "none" {
			if s.SSHOptions[i], err = filepath.Abs(s.SSHOptions[i]); err != nil {
				return err
			}
		}
	}
	if s.TokenFile != "" {
		if s.TokenFile, err = filepath.Abs(s.TokenFile); err != nil {
			return err
		}
	}
	if strings.EqualFold(s.Kind, config.KindKubernetes) {
		if s, err = kubernetes.Pin(s); err != nil {
			return err
		}
	}
	if err := config.AddSite(h.ConfigFile, s); err != nil {
		return err
	}
	a.notef("added %s to %s", s.Name, h.ConfigFile)
	if before.Sites[0].Implicit && s.Kind != config.KindLocal {
		a.notef("jobs no longer run on this machine itself; berth site add local brings that back")
	}

	site, err := ask(ctx, a, (*client.Client).Reconnect, s.Name)
	if err != nil {
		return err
	}
	if site.State != client.SiteUp {
		a.notef("%s", trouble(site))
	} else if strings.EqualFold(s.Kind, config.KindSlurm) {
		site = a.teachNewSite(ctx, site)
	}
	return present(a, site, printPartitions)
}

// teachNewSite imports a site's accounting, and returns the site as it then is. It can do without.
func (a *app) teachNewSite(ctx context.Context, site client.Site) client.Site {
	if _, err := a.importHistory(ctx, client.History{Site: site.Name}); err != nil {
		a.notef("%v; berth site import %s tries again", err, site.Name)
	}
	list, _ := ask(ctx, a, (*client.Client).Sites, false)
	if i := slices.IndexFunc(list.Sites, func(s client.Site) bool { return s.Name == site.Name }); i >= 0 {
		return list.Sites[i]
	}
	return site
}

// declare gives a site what a file of BPDL says of it, if there is one.
func declare(s *config.Site, file string) error {
	if file == "" {
		return nil
	}
	content, err := readInput(file, maxScript, "a file of BPDL")
	if err != nil {
		return err
	}
	d, err := bpdl.Read(file, content)
	s.Capabilities, s.Security = append(s.Capabilities, d.Capabilities...), d.Security
	return err
}
