package cli

import (
	"errors"
	"fmt"
	"log/slog"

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
			report := starter()
			if o.Home, err = homeWith(database); err == nil {
				err = serve.Run(cmd.Context(), o)
			}
			if held, ok := errors.AsType[*home.HeldError](err); ok && held.Here && unlessRunning {
				return nil
			}
			if err != nil {
				fmt.Fprintf(report, "%.1000s", err) // which fits in a pipe that nobody is reading yet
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
