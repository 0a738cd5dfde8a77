package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/jobfile"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/remote"
	"github.com/berth/berth/internal/stage"
)

// This file takes a job's files to a shared broker, and its results back.

// sendFiles makes a request fit for a broker on another machine, if that is where it goes.
func (a *app) sendFiles(ctx context.Context, spec *client.JobSpec) error {
	c, err := a.connect()
	if err != nil || c.server == "" {
		return err
	}
	var files []stage.Input
	take := func(input string) string {
		if strings.Contains(input, "://") {
			return input
		}
		source, name := stage.Locate(spec.SubmitDir, input)
		if !slices.Contains(files, stage.Input{Source: source, Name: name}) {
			files = append(files, stage.Input{Source: source, Name: name})
		}
		return name
	}
	for i, input := range spec.Inputs {
		spec.Inputs[i] = take(input)
	}
	if s := spec.Script; s != nil { // the broker says what is wrong with it
		if file, err := jobfile.Read(s.Name, s.Content, batch.Options{Dir: spec.SubmitDir}); err == nil {
			for _, input := range file.Spec.Inputs {
				take(input)
			}
		}
	}
	if spec.SubmitDir, spec.SubmitEnv = "", neededEnv(spec); files == nil {
		return nil
	}
	for i, f := range files {
		if _, err := os.Stat(f.Source); err != nil {
			return model.Invalidf("--in %s: %v; want a file or a folder on this machine", f.Source, cause(err))
		}
		if k := slices.IndexFunc(files[:i], func(other stage.Input) bool { return other.Name == f.Name }); k >= 0 {
			return model.Invalidf("--in %s and --in %s would both be %s in the job's folder; rename one", files[k].Source, f.Source, f.Name)
		}
	}
	upload, err := get(ctx, a, func(c *client.Client, ctx context.Context) (upload client.Upload, _ error) {
		unread, err := archive.Pipe(files, func(r io.Reader) (err error) {
			upload, err = c.Upload(ctx, r)
			return err
		})
		if unread != nil {
			err = model.Invalidf("--in %s: %v", unread.Path, unread.Err)
		}
		return upload, err
	})
	spec.Upload = upload.ID
	return err
}

// neededEnv returns only those of the submitter's variables that a request has a use for, since the rest may be secrets.
func neededEnv(spec *client.JobSpec) (needed []string) {
	var script []byte
	if spec.Script != nil {
		script = spec.Script.Content
	}
	for _, entry := range spec.SubmitEnv {
		name, _, _ := strings.Cut(entry, "=")
		if name == "VIRTUAL_ENV" || name == "CONDA_DEFAULT_ENV" || !strings.HasPrefix(name, "BERTH_") && bytes.Contains(script, []byte(name)) {
			needed = append(needed, entry)
		}
	}
	if strings.Contains(strings.ToLower(fmt.Sprint(spec.Inputs, spec.Outputs, string(script))), "s3://") {
		keys, _ := remote.Keys(spec.SubmitEnv) // without them the store says no
		needed = platform.Env(needed).With(keys...)
	}
	return needed
}

// bringBack saves the results that a shared broker holds for a job that has just ended.
func (a *app) bringBack(ctx context.Context, job *client.Job) {
	if !job.ResultsHeld {
		return
	}
	if _, err := a.fetch(ctx, *job, "."); err != nil {
		job.ResultsIncomplete = true
		job.Notices = append(job.Notices, fmt.Sprintf("the results could not be saved: %v; berth fetch %s tries again", err, job.ID))
	}
}

// fetch saves a job's results in a folder. A file there that has changed since the job was submitted is kept.
func (a *app) fetch(ctx context.Context, job client.Job, dir string) (saved []string, err error) {
	results, err := ask(ctx, a, (*client.Client).Results, job.ID)
	if err != nil {
		return nil, err
	}
	defer results.Close()
	saved = []string{}
	_, err = archive.Unpack(results, dir, archive.Unpacking{Rename: func(name string, size int64, modified time.Time) string {
		path := filepath.Join(dir, name)
		if changed, err := platform.ChangedAt(path); err == nil && changed.After(job.SubmittedAt) {
			if info, err := os.Stat(path); err == nil && info.Size() == size && info.ModTime().Equal(modified) {
				return "" // it has been fetched before
			}
			a.notef("%s has changed here since the job was submitted, so the job's is saved as %[1]s.%s", name, job.ID)
			name += "." + job.ID
		}
		saved = append(saved, name)
		return name
	}})
	return saved, err
}

func (a *app) fetchCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:               "fetch ID",
		Short:             "Save the outputs that a shared broker holds for a job",
		Long:              "Save the outputs that a shared broker holds for a job, and print their names. run does so by itself.",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeIDs,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := ask(cmd.Context(), a, (*client.Client).Job, args[0])
			if dir = cmp.Or(dir, "."); err == nil {
				err = os.MkdirAll(dir, 0o777)
			}
			if err != nil {
				return err
			}
			if !job.State.Final() {
				a.notef("%s is %s, so it may have more to come", job.ID, job.State)
			}
			type result struct {
				Saved []string `json:"saved"`
			}
			saved, err := a.fetch(cmd.Context(), job, dir)
			if err != nil {
				return err
			}
			return present(a, result{saved}, func(w io.Writer, r result) {
				for _, name := range r.Saved {
					fmt.Fprintln(w, oneLine(name))
				}
			})
		},
	}
	cmd.Flags().Var(textValue("FOLDER", &dir), "to", "save them in this folder (default: the current one)")
	return cmd
}
