package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/serve"
)

func (a *app) serveCommand() *cobra.Command {
	var unlessRunning bool
	var database string
	o := serve.Options{Version: version(), Log: slog.New(slog.NewTextHandler(a.stderr, nil))}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker in the foreground",
		Long: `Run the broker in the foreground. Any command that needs it starts it in the background, so this is
for service managers, for watching its log, and with --listen, for sharing it.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Home, err = homeWith(database); err == nil {
				err = serve.Run(cmd.Context(), o)
			}
			if held, ok := errors.AsType[*home.HeldError](err); ok && held.Here && unlessRunning {
				return nil
			}
			return err
		},
	}
	f := cmd.Flags()
	f.BoolVar(&unlessRunning, "unless-running", false, "exit quietly if a broker is already running on this host")
	f.StringVar(&o.Listen.Address, "listen", "", "also listen on this `HOST:PORT`, for users with tokens and for pilots that share no folder")
	f.StringVar(&o.Listen.URL, "url", "", "the `URL` by which pilots reach that, if it is another")
	f.StringVar(&o.Listen.Cert, "tls-cert", "", "the `FILE` of its certificate; by default the broker makes its own")
	f.StringVar(&o.Listen.Key, "tls-key", "", "the `FILE` of that certificate's key")
	f.Var(value{"FORMAT", func(format string) error {
		if format == "json" {
			o.Log = slog.New(slog.NewJSONHandler(a.stderr, nil))
		} else if format != "text" {
			return errors.New("want text or json")
		}
		return nil
	}}, "log-format", "write the log as text or as json (default: text)")
	databaseFlag(f, &database)
	return cmd
}

func (a *app) reloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have the broker take up config.yaml now",
		Long:  "Have the broker take up config.yaml now, and not at the next submission. After a mistake it keeps the settings that it had.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			broker, err := c.Reload(cmd.Context())
			if err != nil {
				return err
			}
			return present(a, broker, silently)
		},
	}
}

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the broker, leaving jobs running",
		Long:  "Stop the broker. Running jobs carry on, and waiting ones start at their favourite site. The next command that needs the broker starts it again.\nIt warns of the slots that need the broker, and says from when.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			stopped, err := a.stop(cmd.Context())
			if err != nil {
				return err
			}
			if !stopped {
				a.notef("no broker is running")
			}
			type result struct {
				Stopped bool `json:"stopped"`
			}
			return present(a, result{stopped}, silently)
		},
	}
}

// stop returns once the broker has let go of the home, and reports whether there was one.
func (a *app) stop(ctx context.Context) (stopped bool, err error) {
	c, err := ownBroker() // whoever has logged in to a shared one does not mean that
	if err != nil {
		return false, err
	}
	broker, err := c.Stop(ctx)
	if gone(err) {
		if held := c.home.Holder(); held != nil && !held.Here {
			return false, held
		}
		return false, nil
	} else if err != nil {
		return false, err
	}
	for deadline := time.Now().Add(startTimeout); c.home.Holder() != nil && syscall.Kill(broker.PID, 0) == nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false, fmt.Errorf("the broker (pid %d) has not stopped; see %s", broker.PID, c.home.LogFile())
		}
	}
	a.warnOfStop(broker.Slots)
	return true, nil
}
