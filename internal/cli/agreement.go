package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

func (a *app) agreementCommand() *cobra.Command {
	cmd := group(&cobra.Command{
		Use:   "agreement",
		Short: "List, show and renegotiate agreements",
		Long: `Every job or slot with a set time is an agreement between you and Berth: a17 is that of the slot s17.
Berth makes contracts for it, a17.1 and so on, with the sites that can sign.`,
	})
	cmd.AddCommand(a.agreementListCommand(), a.withXML(a.agreementShowCommand()), a.renegotiateCommand(), a.agreementTemplateCommand())
	return cmd
}

var agreementStates = []string{"pending", "refused", "active", "fulfilled", "violated", "cancelled"}

func (a *app) agreementListCommand() *cobra.Command {
	var all bool
	var states []string
	var first string
	limit := 100
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List agreements, newest first",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if all {
				limit = math.MaxInt
			}
			list := client.AgreementList{Agreements: []client.Agreement{}}
			list.Next, err = pages(&list.Agreements, limit, func(before string, n int) ([]client.Agreement, *string, error) {
				opts := client.AgreementListOptions{States: those[client.AgreementState](states, agreementStates), Before: cmp.Or(before, first), Limit: n}
				page, err := ask(cmd.Context(), a, (*client.Client).Agreements, opts)
				return page.Agreements, page.Next, err
			})
			if err != nil {
				return err
			}
			if list.Next != nil {
				defer a.tellOlder(*list.Next)
			}
			return present(a, list, printAgreements)
		},
	}
	stateFlag(cmd, &states, agreementStates, "list only those in these states (default: all but refused)")
	cmd.Flags().Var(textValue("ID", &first), "before", "list the agreements before this one")
	cmd.Flags().Var(countValue(&limit, 1), "limit", "list at most N (default 100)")
	cmd.Flags().BoolVar(&all, "all", false, "list them all")
	return cmd
}

func printAgreements(w io.Writer, list client.AgreementList) {
	t := newTable(w, "ID", "STATE", "CHANCE", "JOB", "CORES", "LENGTH", "EARLIEST START", "LATEST FINISH", "PRICE", "SIGNED WITH", "NAME")
	for _, x := range list.Agreements {
		var chance string
		if x.State == client.AgreementActive {
			chance = model.Percent(x.Probability)
		}
		t.row(x.ID, atRisk(x.State, x.Warning), chance, orZero(x.Job), strconv.Itoa(x.Cores), lengthText(&x.TimeS),
			clock(&x.EarliestStart), clock(&x.LatestFinish), x.Price, strings.Join(signers(x), ","), oneLine(orZero(x.Name)))
	}
	t.flush()
}

func signers(x client.Agreement) (sites []string) {
	for _, c := range x.Contracts {
		if !slices.Contains(sites, c.Provider) {
			sites = append(sites, c.Provider)
		}
	}
	return sites
}

func (a *app) agreementShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show an agreement, with its contracts and violations",
		Long:              "Show an agreement by its own id, or by that of its job or its slot. An id such as a17.1 shows one contract.",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeAgreements,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.showAgreement(cmd.Context(), args[0]) },
	}
}

func (a *app) showAgreement(ctx context.Context, id string) error {
	x, err := ask(ctx, a, (*client.Client).Agreement, id)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(x.Contracts, func(c client.Contract) bool { return c.ID == id }); i >= 0 {
		return present(a, x.Contracts[i], printContract)
	}
	return present(a, x, printAgreement)
}

func (a *app) completeAgreements(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if c, err := a.connect(); err == nil {
		list, _ := c.Agreements(cmd.Context(), client.AgreementListOptions{})
		for _, x := range list.Agreements {
			ids = append(ids, cobra.CompletionWithDesc(x.ID, fmt.Sprintf("%s, %s", model.Count(x.Cores, "core"), x.State)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func undertakingFields(t *table, u client.Undertaking) {
	t.field("Participants", u.Consumer+" and "+u.Provider)
	t.field("State", string(u.State))
	t.field("Earliest start", clock(&u.EarliestStart))
	t.field("Latest finish", clock(&u.LatestFinish))
	t.field("Duration", lengthText(&u.TimeS))
	t.field("CPUs", strconv.Itoa(u.Cores))
	t.field("Price", u.Price)
	t.field("Penalty", u.Penalty)
}

func printAgreement(w io.Writer, x client.Agreement) {
	t := newTable(w)
	t.field("Agreement", named(x.ID, x.Name))
	t.field("Job", orZero(x.Job))
	t.field("Slot", x.Slot)
	undertakingFields(t, x.Undertaking)
	t.field("Budget", orZero(x.Budget))
	if x.Security > 0 {
		t.field("Security", strconv.Itoa(x.Security))
	}
	t.field("System", orZero(x.OS))
	t.field("Confidence", model.Percent(x.Confidence))
	t.field("Chance now", model.Percent(x.Probability))
	t.field("Booked", clock(&x.BookedAt))
	t.field("Attempts", strconv.Itoa(x.Attempts))
	if x.TimeToAgreementS != nil {
		t.field("Agreed after", seconds(*x.TimeToAgreementS).String())
	}
	t.field("Warning", orZero(x.Warning))
	t.field("Warned of", strings.Join(x.Warned, ", "))
	t.flush()

	if len(x.Contracts) > 0 {
		fmt.Fprintln(w)
		t = newTable(w, "CONTRACT", "PARTICIPANTS", "STATE", "CPUS", "EARLIEST START", "LATEST FINISH", "PRICE", "PENALTY")
		for _, c := range x.Contracts {
			t.row(c.ID, c.Consumer+" and "+c.Provider, string(c.State), strconv.Itoa(c.Cores), clock(&c.EarliestStart), clock(&c.LatestFinish), c.Price, c.Penalty)
		}
		t.flush()
	}
	printViolations(w, x.Violations)
}

func printContract(w io.Writer, c client.Contract) {
	t := newTable(w)
	t.field("Contract", c.ID)
	t.field("Bid", c.Bid)
	undertakingFields(t, c.Undertaking)
	t.field("Signed", clock(&c.SignedAt))
	t.flush()
	printViolations(w, c.Violations)
}

func printViolations(w io.Writer, violations []client.Violation) {
	if len(violations) == 0 {
		return
	}
	fmt.Fprintln(w)
	t := newTable(w, "VIOLATED", "OF", "BREACH", "AT FAULT", "PENALTY", "WHAT HAPPENED")
	for _, v := range violations {
		what := v.Detail
		if v.Action != nil {
			what += "\naction: " + *v.Action
		}
		t.row(clock(&v.At), v.Of, v.Breach, strings.TrimSpace(v.Fault+" "+orZero(v.Site)), v.Penalty, what)
	}
	t.flush()
}

func (a *app) renegotiateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "renegotiate ID",
		Short: "Say what can be had in place of an agreement that is at risk or violated",
		Long: `Quote the same terms at the next time that they can be had, or fewer cores, or lower odds.
Nothing is booked or cancelled: accept takes an offer, and cancel ends the old agreement.
The exit code is 125 if nothing can be had.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeAgreements,
		RunE: func(cmd *cobra.Command, args []string) error {
			x, err := ask(cmd.Context(), a, (*client.Client).Renegotiate, args[0])
			if err != nil {
				return err
			}
			was := x.Agreement
			if len(x.Offers) == 0 {
				a.notef("nothing can be had in place of %s for now; --best-effort books it anew whatever the odds", was.ID)
				return errors.Join(present(a, x, silently), exitCode(exitNoRun))
			}
			a.notef("%s is %s, and stays as it is; berth cancel %s ends what is left of it. These can be had instead:",
				was.ID, atRisk(was.State, was.Warning), cmp.Or(orZero(was.Job), was.Slot))
			return present(a, x, func(w io.Writer, x client.Renegotiation) { printOffers(w, x.Offers) })
		},
	}
}
