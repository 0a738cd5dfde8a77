package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/executor"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/pilot"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site/gridengine"
	"github.com/berth/berth/internal/site/host"
	"github.com/berth/berth/internal/site/htcondor"
	"github.com/berth/berth/internal/site/kubernetes"
	"github.com/berth/berth/internal/site/lease"
	"github.com/berth/berth/internal/site/pbs"
	"github.com/berth/berth/internal/site/slurm"
	"github.com/berth/berth/internal/tether"
)

// internalCommands are those that Berth runs for itself, at sites.
func (a *app) internalCommands() []*cobra.Command {
	command := func(use string, least, most int, run func(args []string) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Hidden: true, DisableFlagParsing: true, Args: arguments(least, most),
			RunE: func(_ *cobra.Command, args []string) error {
				runtime.GOMAXPROCS(2) // on a node with hundreds of cores, they are not ours
				return run(args)
			},
		}
	}
	return []*cobra.Command{
		command("pilot KIND FOLDER", 2, 2, runPilot),
		command("relay WORKDIR", 1, 1, a.runRelay),
		command("tether", 0, 0, runTether),
		command("splice WORKDIR", 1, 1, func(args []string) error { return tether.Splice(args[0], os.Stdin, os.Stdout) }),
		command("executors [--check]", 0, 1, func(args []string) error {
			if len(args) > 0 {
				return executor.Check()
			}
			code, err := executor.Run()
			return cmp.Or[error](err, exitCode(code))
		}),
		command("print-env", 0, 0, func([]string) error { return relay.PrintEnv(a.stdout) }),
		command("await-expiry QUEUE LEASE IDLE COMMAND", 4, 4, func(args []string) error {
			idle, err := time.ParseDuration(args[2])
			if err != nil {
				return err
			}
			return machine.AwaitExpiry(args[0], args[1], idle, args[3])
		}),
		command("await-turn QUEUE COMMAND...", 2, -1, func(args []string) error { return machine.AwaitTurn(args[0], args[1:]) }),
	}
}

func runPilot(args []string) error {
	var allocation pilot.Allocation
	switch kind := args[0]; kind {
	case config.KindLocal, config.KindHost:
		allocation = host.Enter()
	case config.KindHTCondor:
		slot, err := htcondor.Enter()
		if err != nil {
			return err
		}
		allocation = slot
	case config.KindLease:
		allocation = lease.Enter()
	case config.KindKubernetes:
		allocation = kubernetes.Enter()
	case config.KindGridEngine:
		allocation = gridengine.Enter()
	case config.KindPBS:
		allocation = pbs.Enter()
	case config.KindSlurm:
		allocation = slurm.Allocation{}
	default:
		return fmt.Errorf("no pilot for sites of the kind %q", kind)
	}
	code, err := pilot.Run(mailbox.Box(args[1]), allocation)
	if err != nil {
		return err
	}
	return exitCode(code)
}

func runTether([]string) error {
	code, err := tether.Run(os.Stdin)
	if err != nil {
		return err
	}
	return exitCode(code)
}

func (a *app) runRelay(args []string) error {
	env, err := relay.LoginEnv("print-env")
	if err != nil {
		a.notef("%v; going on without it", err)
	}
	r, err := relay.New(args[0], env)
	if err != nil {
		return err
	}
	return r.Serve(os.Stdin, os.Stdout)
}
