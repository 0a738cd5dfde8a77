package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/bpdl"
	"github.com/berth/berth/internal/format/jobfile"
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/model"
)

// inspection is what a file asks for, in all, for one task.
type inspection struct {
	Format      string   `json:"format"`
	Name        *string  `json:"name"`
	Command     []string `json:"command"`
	Nodes       *int     `json:"nodes"` // null when the scheduler chooses how many
	Cores       int      `json:"cores"`
	GPUs        int      `json:"gpus"`
	MemoryBytes *int64   `json:"memory_bytes"`
	TimeS       *float64 `json:"time_s"`
	Tasks       int      `json:"tasks"`
	Notices     []string `json:"notices"`

	file *batch.File
}

func (a *app) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what a script, a JSDL, TES or vgDL file, or an offer asks for, without submitting it",
		Args:  arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			content, err := readScript(args[0])
			if err != nil {
				return err
			}
			if bpdl.Is(args[0], content) {
				return a.inspectDescription(args[0], content)
			}
			if wsag.Is(args[0], content) {
				return a.inspectOffer(args[0], content)
			}
			if vgdl.Is(args[0], content) {
				return a.inspectVGDL(args[0], content)
			}
			file, err := jobfile.Read(args[0], content, readerOptions())
			if err != nil {
				return err
			}
			if file.Parts == nil {
				return present(a, inspect(args[0], file), printInspection)
			}
			type several struct {
				Format   string       `json:"format"`
				Requests []inspection `json:"requests"`
				Notices  []string     `json:"notices"`
			}
			all := several{Format: file.Format, Notices: inspect(args[0], file).Notices}
			for _, part := range file.Parts {
				all.Requests = append(all.Requests, inspect(args[0], part))
			}
			return present(a, all, func(w io.Writer, all several) {
				for _, x := range all.Requests {
					printInspection(w, x)
					fmt.Fprintln(w)
				}
			})
		},
	}
}

func readerOptions() batch.Options {
	_, settings, _ := loadSettings() // only its plugin options matter here
	return batch.Options{Plugins: settings.Plugins(), Dir: "."}
}

func inspect(name string, file *batch.File) inspection {
	x := inspection{Format: file.Format, Command: []string{name}, Tasks: file.Tasks, Notices: append([]string{}, file.Notices...), file: file}
	if file.Spec.Name != "" {
		x.Name = &file.Spec.Name
	}
	if file.Command != nil {
		x.Command = file.Command
	} else if file.Program != nil {
		x.Command = file.Program.Command()
	}
	for _, refusal := range file.Refusals {
		x.Notices = append(x.Notices, refusal.Error())
	}

	requests := file.Components
	if requests == nil {
		requests = []model.Request{file.Spec.Request}
	}
	nodes, settled := 0, true
	for _, r := range requests {
		nodes += r.MinNodes()
		settled = settled && r.MaxNodes <= r.Nodes && (r.Nodes > 0 || r.TasksPerNode > 0 || r.TotalTasks() == 1)
		x.Cores += r.TotalCores()
		x.GPUs += r.TotalGPUs()
		if memory := r.TotalMemory(); memory > 0 {
			x.MemoryBytes = new(orZero(x.MemoryBytes) + memory)
		}
		if r.Time == model.Unlimited {
			x.Notices = append(x.Notices, name+": asks for unlimited time, which only a queue with no limit gives")
		} else if r.Time.Seconds() > orZero(x.TimeS) {
			x.TimeS = new(r.Time.Seconds())
		}
	}
	if settled {
		x.Nodes = &nodes
	}
	return x
}

func printInspection(w io.Writer, x inspection) {
	spec := &x.file.Spec
	t := newTable(w)
	x.sizeFields(t, spec.Request.GPUs.Type)
	if spec.Request.Time > 0 {
		t.field("Time", model.FormatDuration(spec.Request.Time))
	}
	t.field("Features", spec.Request.Features)
	if x.Tasks > 1 {
		t.field("Array", model.Count(x.Tasks, "task"))
	}
	var passed []string
	for _, d := range spec.Script.Directives {
		passed = append(passed, spec.Script.Dialect.Spell(d))
	}
	if x.file.Program != nil {
		t.field("Command", commandLine(x.Command))
	}
	t.field("Image", spec.Image)
	t.field("Inputs", commandLine(spec.Inputs))
	t.field("Outputs", commandLine(spec.Outputs))
	if spec.Script.Dialect == model.DialectSlurm {
		t.field("Passed on", commandLine(passed))
	} else {
		t.field("Passed on", strings.Join(passed, "\n"))
	}
	t.field("Notices", strings.Join(x.Notices, "\n"))
	t.flush()
}

func (x inspection) sizeFields(t *table, gpuType string) {
	t.field("Format", x.Format)
	t.field("Name", orZero(x.Name))
	if x.Nodes != nil {
		t.field("Nodes", fmt.Sprint(*x.Nodes))
	}
	t.field("Cores", fmt.Sprint(x.Cores))
	if x.GPUs > 0 {
		t.field("GPUs", strings.TrimSpace(fmt.Sprint(x.GPUs, " ", gpuType)))
	}
	if x.MemoryBytes != nil {
		t.field("Memory", model.FormatSize(*x.MemoryBytes))
	}
}

func (a *app) inspectDescription(file string, content []byte) error {
	d, err := bpdl.Read(file, content)
	if err != nil {
		return err
	}
	type inspected struct {
		Format string `json:"format"`
		bpdl.Description
	}
	return present(a, inspected{"bpdl", d}, func(w io.Writer, _ inspected) {
		t := newTable(w)
		t.field("site", d.ID)
		t.field("kind", d.Kind)
		t.field("capabilities", strings.Join(d.Capabilities, "\n"))
		for _, f := range slices.Concat(d.Measured, d.Predicted) {
			t.row(strings.TrimSpace(f.Name+" "+f.Of), fmt.Sprint(f.Value))
		}
		t.flush()
	})
}
