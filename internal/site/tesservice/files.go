package tesservice

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/remote"
	"github.com/berth/berth/internal/site/delegate"
	"github.com/berth/berth/internal/stage"
)

// A job's files pass through the site's storage, in a folder that is named after its bid. Without one, only
// inputs of a little text can go, and only the ends of the streams come back.

const (
	// maxInline is what the standard has every service take as an input's content.
	maxInline  = 128 << 10
	streamsDir = "/berth/streams"
	scriptPath = "/berth/script/run"
)

func (s *Service) url(bid *model.Bid, folder string) string {
	return strings.TrimRight(s.site.Storage, "/") + "/" + bid.Tag + "/" + folder + "/"
}

// folder opens one of a bid's with the broker's own keys.
func (s *Service) folder(bid *model.Bid, name string) (*remote.Place, error) {
	return s.Depot.Client.Open(allow.Anything, s.url(bid, name), append(os.Environ(), s.site.Environ()...))
}

// inputFile is a file here, and its name in the job's folder.
type inputFile struct {
	stage.Input
	runs bool
}

func (s *Service) inputs(ctx context.Context, bid *model.Bid, spec *model.Spec) (files []inputFile, err error) {
	if spec.TES != nil { // its URLs are the service's to fetch
		return nil, nil
	}
	inputs, err := delegate.Inputs(ctx, s.Shared, bid, spec)
	for i := 0; i < len(inputs) && err == nil; i++ {
		in := inputs[i]
		err = filepath.WalkDir(in.Source, func(source string, _ fs.DirEntry, _ error) error {
			if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() {
				files = append(files, inputFile{stage.Input{Source: source, Name: path.Join(in.Name, source[len(in.Source):])}, info.Mode()&0o100 != 0})
			}
			return nil
		})
	}
	return files, err
}

// Send implements [delegate.Service].
func (s *Service) Send(ctx context.Context, bid *model.Bid, spec *model.Spec) (string, error) {
	files, err := s.inputs(ctx, bid, spec)
	if err != nil {
		return "", err
	}
	if _, err := s.task(ctx, bid, spec); err != nil {
		return "", model.Faultf(model.FaultImpossible, "%v", err)
	}
	if s.site.Storage == "" {
		return "", nil
	}
	to, err := s.folder(bid, "in")
	for i := 0; i < len(files) && err == nil; i++ {
		err = to.Put(ctx, files[i].Name, files[i].Source)
	}
	return "", err
}

// task returns the job as the service is to get it.
func (s *Service) task(ctx context.Context, bid *model.Bid, spec *model.Spec) (t tes.Task, err error) {
	if spec.TES != nil {
		err = json.Unmarshal(spec.TES, &t)
		if t.Name = bid.Tag; t.Resources != nil { // those were for this broker
			t.Resources.Parameters, t.Resources.Strict, t.Resources.Zones = nil, false, nil
		}
		return t, cmp.Or(err, s.permitted(bid, spec))
	}
	switch {
	case spec.Check != "" || spec.Chdir != "" || len(spec.Needs) > 0:
		return t, errors.New("a task of TES has no --check, --chdir or --needs")
	case s.site.Storage == "" && len(spec.Outputs)+len(spec.Uploads) > 0:
		return t, errors.New("the job has outputs, and the site no storage in config.yaml")
	}
	files, err := s.inputs(ctx, bid, spec)
	// No store keeps a file's mode, and a script is no program until it has one.
	prepare, argv, inputs := "", spec.Command, []tes.Input{}
	if spec.Script != nil {
		argv, inputs = slices.Concat([]string{"/tmp/script"}, argv[1:]), append(inputs, tes.Input{Path: scriptPath, Content: string(spec.Script.Text)})
		prepare = "cp " + scriptPath + " /tmp/script && chmod +x /tmp/script; "
	}
	for _, f := range files {
		in := tes.Input{Path: path.Join(tes.Workdir, f.Name), Type: tes.File}
		if f.runs {
			prepare += "chmod +x " + platform.Quote(in.Path) + "; "
		}
		if s.site.Storage != "" {
			in.URL = s.url(bid, "in") + f.Name
		} else if in.Content, err = inline(f.Source); err != nil {
			return t, fmt.Errorf("--in %s: %w", f.Name, err)
		}
		inputs = append(inputs, in)
	}
	if prepare != "" {
		argv = append([]string{"/bin/sh", "-c", prepare + `exec "$@"`, "berth"}, argv...)
	}
	t = tes.Of(spec, argv, append([]string{"BERTH_JOB_ID=" + bid.Job.String(), "BERTH_SITE=" + bid.Site}, spec.Env...), s.site.Image)
	if t.Name, t.Description, t.Inputs = bid.Tag, spec.Name, inputs; s.site.Storage == "" {
		return t, err
	}
	t.Executors[0].Stdout, t.Executors[0].Stderr = streamsDir+"/"+string(logs.Stdout), streamsDir+"/"+string(logs.Stderr)
	t.Outputs = []tes.Output{{Path: streamsDir, URL: s.url(bid, "streams"), Type: tes.Directory}}
	if len(spec.Outputs)+len(spec.Uploads) > 0 { // few services take patterns
		t.Outputs = append(t.Outputs, tes.Output{Path: tes.Workdir, URL: s.url(bid, "out"), Type: tes.Directory})
	}
	return t, err
}

// permitted keeps a user from having the service fetch, with the broker's token, what the broker would not.
func (s *Service) permitted(bid *model.Bid, spec *model.Spec) error {
	for _, t := range slices.Concat(spec.Downloads, spec.Uploads) {
		if u, err := remote.Parse(t.URL); err == nil && s.site.Identity == nil {
			if err := s.Depot.Policy(bid.Owner).URL(u); err != nil {
				return err
			}
		}
	}
	return nil
}

func inline(source string) (string, error) {
	if info, err := os.Stat(source); err == nil && info.Size() <= maxInline {
		if content, err := os.ReadFile(source); err != nil || utf8.Valid(content) {
			return string(content), err
		}
	}
	return "", fmt.Errorf("with no storage in config.yaml, the site takes only text of at most %s", model.FormatSize(maxInline))
}

// CopyLogs implements [delegate.Service]. A service shows them only at the end.
func (s *Service) CopyLogs(ctx context.Context, bid *model.Bid, status delegate.Status, follow bool) error {
	if follow {
		return nil
	}
	t, err := s.get(ctx, status.ID)
	if err != nil {
		return err
	}
	ends := map[logs.Stream]string{}
	for _, e := range lastLog(t).Logs {
		ends[logs.Stdout], ends[logs.Stderr] = ends[logs.Stdout]+e.Stdout, ends[logs.Stderr]+e.Stderr
	}
	defer s.Observer.Printed(bid.Job)
	for _, stream := range []logs.Stream{logs.Stdout, logs.Stderr} {
		f, err := s.Logs.Open(bid.Job, bid.ID, stream)
		if err != nil {
			return err
		}
		defer f.Close()
		if whole, err := s.folder(bid, "streams"); err == nil && whole.Get(ctx, string(stream), f.Name()) == nil {
			continue
		}
		if _, err := f.WriteAt([]byte(ends[stream]), 0); err != nil {
			return err
		}
	}
	return nil
}

// Results implements [delegate.Service].
func (s *Service) Results(ctx context.Context, bid *model.Bid, spec *model.Spec, status delegate.Status, dir string) (delivery model.Delivery, err error) {
	if spec.TES != nil { // the service has sent its outputs itself
		t, err := s.get(ctx, status.ID)
		log, _ := json.Marshal(lastLog(t)) // plain values can't fail
		return delivery, cmp.Or(err, os.WriteFile(filepath.Join(dir, tes.LogFile), log, 0o600))
	}
	if len(spec.Outputs)+len(spec.Uploads) == 0 {
		return delivery, nil
	}
	from, err := s.folder(bid, "out")
	var objects []remote.Object
	if err == nil {
		objects, err = from.List(ctx, stage.MaxInputFiles)
	}
	globs := slices.Clone(spec.Outputs)
	for _, t := range spec.Uploads {
		globs = append(globs, t.Path)
	}
	for i := 0; i < len(objects) && err == nil; i++ {
		name := objects[i].Name
		if slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob+"{,/**}", name) }) {
			err = from.Get(ctx, name, filepath.Join(dir, name))
		}
	}
	if err != nil && ctx.Err() == nil {
		return model.Delivery{Incomplete: true, Notices: []string{fmt.Sprintf("the results at %s can't be read: %v", remote.Redact(s.url(bid, "out")), err)}}, nil
	}
	return delivery, err
}

// Drop implements [delegate.Service]. A bucket is left to its own rules of expiry.
func (s *Service) Drop(_ context.Context, bid *model.Bid) error {
	if u, err := remote.Parse(s.url(bid, "")); err == nil && u.Scheme == "file" {
		_ = os.RemoveAll(u.Path) // what the service wrote may not be the broker's to remove
	}
	return nil
}
