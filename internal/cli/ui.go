package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/web"
)

// viewing is the flags of the commands that show the dashboard.
type viewing struct {
	port      int
	noBrowser bool
}

func viewFlags(cmd *cobra.Command) *viewing {
	v := &viewing{}
	cmd.Flags().Var(countValue(&v.port, 1), "port", "serve the dashboard on this port of 127.0.0.1, as for ssh -L (default: any)")
	cmd.Flags().BoolVar(&v.noBrowser, "no-browser", false, "only print the dashboard's address")
	return v
}

func (v *viewing) open(c *client.Client, banner string) (*web.Own, error) {
	dashboard, err := web.Open(c, fmt.Sprint("127.0.0.1:", v.port), banner)
	if err != nil {
		return nil, model.Invalidf("--port %d: %v; give another", v.port, err)
	}
	if !v.noBrowser {
		browse(dashboard)
	}
	return dashboard, nil
}

// browse opens the dashboard in the user's browser, if there is one to be seen.
func browse(dashboard *web.Own) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		if opener = "xdg-open"; os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
			return
		}
	}
	go exec.Command(opener, dashboard.Ticket()).Run() //nolint:errcheck // the address is printed too
}

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard",
		Long:  "Serve the dashboard on this machine until Ctrl-C, and open it. Its address holds a key, with which anybody here can act as you.",
		Args:  arguments(0, 0),
	}
	v := viewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if _, err := ask(ctx, a, (*client.Client).Sites, false); err != nil {
			return err
		}
		dashboard, err := v.open(a.broker.Client, "")
		if err != nil {
			return err
		}
		defer dashboard.Close()
		type address struct {
			URL string `json:"url"`
		}
		if err := present(a, address{dashboard.URL}, func(w io.Writer, a address) { fmt.Fprintln(w, a.URL) }); err != nil {
			return err
		}
		a.notef("the dashboard is served until Ctrl-C")
		<-ctx.Done()
		return nil
	}
	return cmd
}
