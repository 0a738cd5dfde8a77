package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
)

// arrayFlags adds the flags that make many tasks of a job, or tie it to others.
func (a *app) arrayFlags(cmd *cobra.Command, r *request) {
	f := cmd.Flags()
	f.Var(value{"IDS[%N]", r.setArray}, "array", "run a task for each id, such as 1-100 or 0-90:10,95, and at most N at once")
	f.Var(textValue("FILE", &r.eachLine), "each-line", "run a task for each line of this file, or of standard input for -;\nthe line takes the place of {} in the command, or comes last")
	f.BoolVar(&r.Pack, "pack", false, "run an array's tasks in shared pilots although its script calls srun or scontrol")
	f.Var(textValue("NAME", &r.Pool), "pool", "share pilots with the other jobs that name this pool")
	f.Var(value{"ID", r.addAfter}, "after", "start only once this job has succeeded (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("after", a.completeIDs)
}

func (r *request) setArray(s string) error {
	_, err := sbatch.ParseArray(s)
	r.Array = s
	return err
}

func (r *request) addAfter(list string) error {
	for id := range strings.SplitSeq(list, ",") {
		id = strings.TrimSpace(id)
		if _, err := model.ParseJobID(id); err != nil {
			return err
		}
		r.After = append(r.After, id)
	}
	return nil
}

// sendLines hands the broker the file of --each-line, if there is one. A pipe can be read only once, so
// the broker is started first.
func (a *app) sendLines(ctx context.Context, name string, spec *client.JobSpec) error {
	if name == "" {
		return nil
	}
	if name == "-" && spec.Script != nil && spec.Script.Name == name {
		return model.Invalidf("--each-line - with a script on standard input: put one of them in a file")
	}
	return useInput(name, "a text file with a line for each task", func(r io.Reader) error {
		c, err := a.connect()
		if err == nil {
			err = c.start(ctx)
		}
		if err != nil {
			return err
		}
		text := bufio.NewReader(r)
		if _, err := text.Peek(1); err != nil && !errors.Is(err, io.EOF) { // as a folder gives
			return err
		}
		lines, err := c.SendLines(ctx, name, text)
		if gone(err) {
			return fmt.Errorf("the lines were not sent, and nothing was submitted: %s", err.Error())
		}
		spec.Lines = lines.ID
		return err
	})
}
