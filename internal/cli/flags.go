package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// value is a flag that a function reads.
type value struct {
	kind string // what help shows after the flag's name
	set  func(string) error
}

func (v value) String() string     { return "" }
func (v value) Type() string       { return v.kind }
func (v value) Set(s string) error { return v.set(s) }

func countValue(n *int, least int) value {
	return value{"N", func(s string) (err error) {
		if *n, err = strconv.Atoi(s); err != nil || *n < least || *n > model.MaxCount {
			return fmt.Errorf("want a whole number from %d to %d", least, model.MaxCount)
		}
		return nil
	}}
}

func durationValue(d *time.Duration) value {
	return value{"DURATION", func(s string) (err error) {
		if *d, err = model.ParseDuration(s); err == nil && *d == 0 {
			return errors.New("want more than no time")
		}
		return err
	}}
}

func sizeValue(bytes *int64) value {
	return value{"SIZE", func(s string) (err error) {
		if *bytes, err = model.ParseSize(s); err == nil && *bytes == 0 {
			return errors.New("want more than nothing")
		}
		return err
	}}
}

func seedValue(seed *uint64) value {
	return value{"N", func(s string) (err error) {
		if *seed, err = strconv.ParseUint(s, 10, 64); err != nil {
			return errors.New("want a whole number, 0 or more")
		}
		return nil
	}}
}

func policyNames() string { return strings.Join(model.PolicyNames(model.Policies), ", ") }

// pairsValue reads repeated NAME=VALUE flags.
func pairsValue(kind string, pairs *map[string]string) value {
	return value{kind, func(s string) error {
		name, v, ok := strings.Cut(s, "=")
		if !ok {
			return errors.New("want " + kind)
		}
		if *pairs == nil {
			*pairs = map[string]string{}
		}
		(*pairs)[name] = v
		return nil
	}}
}

// flagError words a mistake in the flags.
func flagError(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return model.Invalidf("--%s %q: %v", bad.GetFlag().Name, bad.GetValue(), errors.Unwrap(bad))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError(cmd, err.Error(), "")
	}
	flag, suggestion := "-"+unknown.GetSpecifiedShortnames(), ""
	if flag == "-" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		flag = "--" + unknown.GetSpecifiedName()
		suggestion = text.Suggest(flag, names)
	}
	// After a script or a command, the flag is probably meant for that.
	if suggestion == "" && cmd.Flags().NArg() > 0 && strings.Contains(cmd.Use, " -- ") {
		first := cmd.Flags().Arg(0)
		example := fmt.Sprintf("%s -- %s", first, flag)
		if isCommand(first) {
			example = fmt.Sprintf("-- %s %s", first, flag)
		}
		return model.Invalidf("unknown flag %s; to pass it to %s, write %s %s", flag, first, cmd.CommandPath(), example)
	}
	return usageError(cmd, "unknown flag "+flag, suggestion)
}

// textValue is a flag that can't be empty, as it would be from a variable that is not set.
func textValue(kind string, text *string) value {
	return value{kind, func(s string) error {
		if *text = s; strings.TrimSpace(s) == "" {
			return errors.New("it is empty; give a value, or leave the flag out")
		}
		return nil
	}}
}

// listValue reads values with commas between them, and keeps each once.
func listValue[T comparable](kind string, list *[]T, parse func(string) (T, error)) value {
	return value{kind, func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			v, err := parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			if !slices.Contains(*list, v) {
				*list = append(*list, v)
			}
		}
		return nil
	}}
}

// countsValue reads whole numbers with commas between them.
func countsValue(list *[]int, most int) value {
	return listValue("N", list, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("want a whole number from 1 to %d", most)
		}
		return n, nil
	})
}

// namesFlag adds a flag that takes some of a list of names.
func namesFlag[T ~string](cmd *cobra.Command, flag string, list *[]T, among []T, usual T) {
	names := model.PolicyNames(among)
	cmd.Flags().Var(listValue("NAME", list, func(name string) (T, error) { return model.ParsePolicy(name, among) }),
		flag, fmt.Sprintf("one of %s (default %s)", strings.Join(names, ", "), usual))
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

// rangeValue reads LEAST-MOST, or one value for both.
func rangeValue[T cmp.Ordered](kind string, least, most *T, parse func(string) (T, error)) value {
	return value{kind, func(text string) (err error) {
		from, to, isRange := strings.Cut(text, "-")
		if *least, err = parse(from); err != nil || !isRange {
			*most = *least
			return err
		}
		if *most, err = parse(to); err == nil && *most < *least {
			return errors.New("the range is empty: put the smaller end first")
		}
		return err
	}}
}

func agoValue(t *time.Time) value {
	return value{"DURATION", func(s string) error {
		age, err := model.ParseDuration(s)
		*t = time.Now().Add(-age)
		return err
	}}
}

func userFlag(cmd *cobra.Command, user *string) {
	cmd.Flags().Var(textValue("NAME", user), "user", "for an operator: this user's instead of your own, or with '*' everybody's")
}

// stateFlag adds --state, which takes any of the known ones.
func stateFlag(cmd *cobra.Command, states *[]string, known []string, usage string) {
	cmd.Flags().Var(value{"STATE,...", func(text string) error {
		*states = append(*states, strings.Split(text, ",")...)
		if len(those[string](*states, known)) < len(*states) {
			return errors.New("want one of " + strings.Join(known, ", "))
		}
		return nil
	}}, "state", usage)
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(known, cobra.ShellCompDirectiveNoFileComp))
}

func texts[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = string(v)
	}
	return all
}
