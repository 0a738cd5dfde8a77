package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var stay bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a race and a booking in half a minute, with no cluster",
		Long: `Race a command across three simulated queues, and then book a slot at one. The broker and the pilots are the
real ones. It has a folder of its own, which it removes, and touches none of your jobs or settings.`,
		Args: arguments(0, 0),
	}
	v := viewFlags(cmd)
	cmd.Flags().BoolVar(&stay, "stay", false, "afterwards, keep the dashboard until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		signal.Ignore(syscall.SIGPIPE) // it clears up even if nobody reads on
		out := a.stdout
		if a.json {
			out = a.stderr
		}
		d, err := demo.Start(ctx, version(), out)
		if err != nil {
			return err
		}
		defer func() {
			if ctx.Err() != nil {
				err = nil
			}
			if err = errors.Join(err, d.Close()); err == nil {
				fmt.Fprintln(out, "\nNothing is left behind. For a real cluster: berth site add NAME --ssh LOGIN-NODE")
			}
		}()
		dashboard, err := v.open(d.Client, "This is a demo. Its three queues and their load are simulated.")
		if err != nil {
			return err
		}
		defer dashboard.Close()
		fmt.Fprintf(out, "The three queues are simulated on this machine. The broker, the pilots and the commands are real.\nWatch it at %s\n\n", dashboard.URL)
		story, err := d.Play(ctx)
		if err != nil {
			return err
		}
		if stay {
			fmt.Fprintln(out, "\nThe dashboard stays until Ctrl-C.")
			<-ctx.Done()
		}
		return present(a, story, silently)
	}
	return cmd
}
