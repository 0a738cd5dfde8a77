// Package cli is the berth command. It reads flags and prints answers, and decides nothing. It also
// starts the other things that the one binary is: the broker, the relay and the pilot.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// Exit codes. run and wait may also exit with the job's own.
const (
	exitFailed = 1
	exitUsage  = 2
	exitNoRun  = 125 // the job was refused, cancelled or lost
)

// app is one run of the command.
type app struct {
	status         statusLine
	stdout, stderr io.Writer
	json           bool
	broker         *connection // nil until a command needs it
}

// Main runs the command line, and returns the exit code.
func Main() int {
	a := &app{stdout: os.Stdout, stderr: os.Stderr}
	root := a.rootCommand()
	root.SetArgs(os.Args[1:])
	err := root.ExecuteContext(context.Background())
	if exit, ok := errors.AsType[exitCode](err); ok {
		return int(exit)
	}
	if err != nil {
		a.notef("%v", err)
	}
	return codeFor(err)
}

// Commands returns the tree of all commands, for writing their reference.
func Commands() *cobra.Command { return (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand() }

// exitCode ends the command with a code, when all there is to say has been said.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

func codeFor(err error) int {
	_, invalid := errors.AsType[*model.InvalidError](err)
	problem, answered := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		return 0
	case answered && problem.Type == client.ProblemNoQueue:
		return exitNoRun
	case answered && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusMisdirectedRequest, http.StatusTooManyRequests}, problem.Status):
		return exitFailed
	case invalid, errors.Is(err, model.ErrNotFound), answered && problem.Status < http.StatusInternalServerError:
		return exitUsage
	}
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "berth",
		Short: "Run a job once, wherever it starts first",
		Long: `Berth bids for a job at every cluster that can run it, runs it once where it starts first,
and cancels the rest. With no sites configured, it runs jobs on this machine.`,
		Example: `  berth demo
  berth run -- hostname
  berth site add alpha --ssh alpha-login
  berth run train.sbatch`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document on stdout, and nothing else there")

	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"To look around:", []*cobra.Command{a.demoCommand(), a.uiCommand()}},
		{"Jobs:", []*cobra.Command{
			a.runCommand(), a.submitCommand(), a.waitCommand(), a.listCommand(), a.showCommand(), a.statusCommand(),
			a.logsCommand(), a.explainCommand(), a.eventsCommand(), a.cancelCommand(), a.retryCommand(), a.pruneCommand(), a.inspectCommand(), a.translateCommand(),
		}},
		{"Slots:", []*cobra.Command{a.bookCommand(), a.quoteCommand(), a.acceptCommand()}},
		{"Agreements and costs:", []*cobra.Command{a.agreementCommand(), a.usageCommand()}},
		{"Sites and the broker:", []*cobra.Command{a.siteCommand(), a.serveCommand(), a.reloadCommand(), a.stopCommand(), a.backupCommand(), a.restoreCommand()}},
		{"A shared broker:", []*cobra.Command{
			a.loginCommand(), a.logoutCommand(), a.whoamiCommand(), a.credentialCommand(), a.fetchCommand(), a.tokenCommand(), a.auditCommand(),
		}},
		{"Forecasts and simulation:", []*cobra.Command{a.forecastCommand(), a.simCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	root.AddCommand(a.internalCommands()...)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		group(completion)
	}
	return root
}

// group makes a command that only holds others, and refuses a word that names none of them.
func group(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return usageError(cmd, fmt.Sprintf("unknown command %q", args[0]), suggestCommand(cmd, args[0]))
	}
	return cmd
}

// habits are the words that people bring from other tools for each command.
var habits = map[string][]string{
	"berth run":    {"srun", "exec"},
	"berth submit": {"sbatch", "qsub"},
	"berth list":   {"squeue", "qstat", "jobs", "slots", "ls", "ps"},
	"berth cancel": {"scancel", "qdel", "kill", "release"},
	"berth book":   {"salloc", "reserve"},
	"berth site":   {"sinfo"},
}

func suggestCommand(cmd *cobra.Command, word string) string {
	var names []string
	for _, sub := range cmd.Commands() {
		if slices.Contains(habits[sub.CommandPath()], word) {
			return sub.Name()
		} else if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return text.Suggest(word, names)
}

func usageError(cmd *cobra.Command, what, suggestion string) error {
	if suggestion != "" {
		return model.Invalidf("%s; did you mean %s?", what, suggestion)
	}
	return model.Invalidf("%s; see %s --help", what, cmd.CommandPath())
}

// arguments checks that a command has least to most arguments. A negative most is no limit.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return model.Invalidf("usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}
