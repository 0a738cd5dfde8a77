package cli

import (
	"errors"
	"fmt"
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
