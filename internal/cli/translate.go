package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/format/jobfile"
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/model"
)

type translation struct {
	From    string   `json:"from"`
	To      string   `json:"to"`
	Text    string   `json:"text"`
	Notices []string `json:"notices"`
}

func (a *app) translateCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "translate FILE --to FORMAT",
		Short: "Write a batch script for another scheduler, and say what has no equivalent there",
		Args:  arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			content, err := readScript(args[0])
			if err != nil {
				return err
			}
			if wsag.Is(args[0], content) || vgdl.Is(args[0], content) {
				return &model.InvalidError{File: args[0], Msg: "this is no scheduler's job file: want a batch script or a submit file"}
			}
			t, err := jobfile.Translate(args[0], content, to, readerOptions())
			if err != nil {
				return err
			}
			a.tell(t.Notices)
			return present(a, translation{t.From, t.To, string(t.Text), t.Notices}, func(w io.Writer, t translation) { _, _ = io.WriteString(w, t.Text) })
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the `FORMAT` to write: "+strings.Join(jobfile.Names(), ", "))
	return cmd
}
