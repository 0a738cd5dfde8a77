package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/tether"
)

func (a *app) serveCommand() *cobra.Command {
	var unlessRunning bool
	var network config.Listen
	var database string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker in the foreground",
		Long:  "Run the broker in the foreground. Any command that needs it starts it in the background, so this is for service managers and for watching its log.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.serve(cmd.Context(), network, database)
			if held, ok := errors.AsType[*home.HeldError](err); ok && held.Here && unlessRunning {
				return nil
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&unlessRunning, "unless-running", false, "exit quietly if a broker is already running on this host")
	listenFlags(cmd.Flags(), &network)
	databaseFlag(cmd.Flags(), &database)
	return cmd
}

func (a *app) serve(ctx context.Context, network config.Listen, database string) error {
	h, err := homeWith(database)
	if err != nil {
		return err
	}
	unlock, err := h.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)

	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	outside, door, err := listenTLS(h, network)
	if err != nil {
		return err
	}
	tethers := &tether.Hub{Dir: filepath.Join(h.State, "tethers"), Door: door}
	d, err := daemon.Start(ctx, h, link.FindBinaries(self, version()), tethers, log)
	if err != nil {
		return err
	}
	listener, err := listen(h)
	if err != nil {
		d.Stop()
		return errors.Join(err, d.Close())
	}
	routes, gate := server.New(d, version()), &auth.Gate{Tokens: auth.Tokens{Store: d.Store()}}
	api := &http.Server{Handler: auth.As(auth.Local, routes), ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 2)
	go func() { failed <- api.Serve(listener) }()
	log.Info("serving", "socket", listener.Addr(), "version", version(), "pid", os.Getpid())
	if outside != nil { // only now that the bids are loaded, or their pilots would be turned away
		pilots := &http.Server{
			Handler: networkRoutes(tethers, gate.Guard(routes)), ReadHeaderTimeout: 20 * time.Second, IdleTimeout: time.Minute,
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		}
		defer pilots.Close()
		go func() { failed <- pilots.Serve(outside) }()
		log.Info("listening", "address", outside.Addr(), "url", door.URL, "key", door.Pin)
	}

	select {
	case <-signals:
	case <-d.Stopping():
	case err = <-failed:
	}
	signal.Stop(signals) // a second one ends it at once
	d.Stop()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = api.Shutdown(ctx) // a client that has stopped reading is not waited for
	defer log.Info("stopped")
	return errors.Join(err, d.Close())
}

// listen opens the broker's socket. Any that is there is stale, since the caller holds the lock.
func listen(h home.Home) (net.Listener, error) {
	socket, err := h.Socket()
	if err != nil {
		return nil, err
	}
	os.Remove(socket)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(socket, 0o600)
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
	c, err := a.connect()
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
