package cli

import "github.com/spf13/cobra"

func (a *app) forecastCommand() *cobra.Command {
	cmd := group(&cobra.Command{Use: "forecast", Short: "Forecast how long a job would wait"})
	cmd.AddCommand(a.backtestCommand(), a.trainCommand())
	return cmd
}
