package compat

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli"
)

// The hidden commands count too: the scripts of waiting bids, and older brokers, call them.
func TestTheCommandsKeepTheirFlags(t *testing.T) {
	keeps(t, "commands", commandFacts(cli.Commands()))
}

func commandFacts(cmd *cobra.Command) (f facts) {
	name := cmd.CommandPath()
	f.addf("%s", name)
	for _, alias := range cmd.Aliases {
		f.addf("%s is also called %s", name, alias)
	}
	for n := range 4 {
		if !cmd.HasSubCommands() && cmd.ValidateArgs(strings.Fields(strings.Repeat("word ", n))) == nil {
			f.addf("%s takes arguments: %d", name, n)
		}
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		f.addf("%s --%s: %s, by default %q, alone %q", name, flag.Name, flag.Value.Type(), flag.DefValue, flag.NoOptDefVal)
		if flag.Shorthand != "" {
			f.addf("%s --%s is also -%s", name, flag.Name, flag.Shorthand)
		}
	})
	for _, sub := range cmd.Commands() {
		f = append(f, commandFacts(sub)...)
	}
	return f
}
