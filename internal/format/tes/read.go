package tes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/container"
	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/remote"
)

// Parameters are the backend_parameters that Berth knows. Each means what the flag of that name does.
var Parameters = []string{"time", "gpus", "site", "pool", "project", "credential", "retries", "require", "prefer", "policy", "budget"}

// ReadFile reads a task. Its job runs the executors in turn, with berth itself.
func ReadFile(name string, data []byte, opts batch.Options) (*batch.File, error) {
	t, notices, err := decode(name, data)
	if err != nil {
		return nil, err
	}
	t.ID, t.State, t.Logs, t.CreatedAt = "", "", nil, ""
	f := &batch.File{Name: name, Tasks: 1, Interpreter: "#!/bin/sh", Notices: notices}
	if err := cmp.Or(t.check(), t.readResources(f), t.readInputs(f, opts), t.readOutputs(f)); err != nil {
		return nil, &model.InvalidError{File: name, Msg: err.Error()}
	}
	spec := &f.Spec
	f.Command, spec.Name = t.Executors[0].Command, strings.ToValidUTF8(fmt.Sprintf("%.50s", cmp.Or(t.Name, path.Base(t.Executors[0].Command[0]))), "")
	run := `"$` + BinaryVariable + `" executors`
	spec.Script, spec.Check = &model.Script{Text: []byte("#!/bin/sh\nexec " + run + "\n"), Streams: model.Streams{Apart: true}}, run+" --check"
	spec.TES, _ = json.Marshal(t) // it has just been read

	plan := Task{Executors: t.Executors, Volumes: t.Volumes, Resources: &Resources{}}
	for _, in := range t.Inputs {
		plan.Inputs = append(plan.Inputs, Input{Path: in.Path})
	}
	for _, out := range t.Outputs {
		out.URL = remote.Redact(out.URL)
		plan.Outputs = append(plan.Outputs, out)
	}
	planned, _ := json.Marshal(plan)
	spec.Downloads, spec.Outputs = append(spec.Downloads, model.Transfer{Path: PlanFile, Content: planned}), []string{LogFile}
	return f, nil
}

// checkPath makes sure that a path in a container stays under Root.
func checkPath(field, p string) error {
	if !path.IsAbs(p) || path.Clean(p) == "/" || slices.Contains(strings.Split(p, "/"), "..") || strings.ContainsRune(p, 0) {
		return fmt.Errorf("%s %.200q: want an absolute path below /, with no .. in it", field, p)
	}
	return nil
}

// settleType gives the type of an input or an output the standard's spelling.
func settleType(field string, kind *string) error {
	spelt := strings.ToUpper(strings.TrimSpace(*kind))
	if !slices.Contains([]string{"", File, Directory}, spelt) {
		return fmt.Errorf("%s.type %.40q: want %s or %s", field, *kind, File, Directory)
	}
	*kind = spelt
	return nil
}

func (t *Task) check() (err error) {
	if len(t.Executors) == 0 {
		return errors.New("it has no executors, so there is nothing to run")
	}
	for i, e := range t.Executors {
		field := fmt.Sprintf("executors[%d].", i)
		if len(e.Command) == 0 || e.Command[0] == "" {
			return errors.New(field + "command: want the program and its arguments")
		}
		if container.Validate(e.Image) != nil {
			return fmt.Errorf("%simage %.200q: want an image, such as debian:12", field, e.Image)
		}
		for _, p := range [][2]string{{"stdin", e.Stdin}, {"stdout", e.Stdout}, {"stderr", e.Stderr}, {"workdir", strings.TrimSuffix(e.Workdir, "/")}} {
			if p[1] != "" {
				err = cmp.Or(err, checkPath(field+p[0], p[1]))
			}
		}
	}
	for i := range t.Inputs {
		err = cmp.Or(err, settleType(fmt.Sprintf("inputs[%d]", i), &t.Inputs[i].Type))
	}
	for i := range t.Outputs {
		err = cmp.Or(err, settleType(fmt.Sprintf("outputs[%d]", i), &t.Outputs[i].Type))
	}
	for i, volume := range t.Volumes {
		err = cmp.Or(err, checkPath(fmt.Sprintf("volumes[%d]", i), volume))
	}
	return err
}

func (t *Task) readResources(f *batch.File) (err error) {
	r, request, stated := cmp.Or(t.Resources, &Resources{}), &f.Spec.Request, &f.Stated
	if r.Cores < 0 || r.Cores > model.MaxCount || r.RAMGB < 0 || r.RAMGB > 1e6 {
		return errors.New("resources: want cpu_cores and ram_gb that a machine can have")
	}
	*request = model.Request{Nodes: 1, Tasks: 1, CoresPerTask: max(r.Cores, 1)}
	if stated.Hosts = r.Zones; r.RAMGB > 0 {
		request.Memory = model.Memory{Bytes: int64(math.Ceil(r.RAMGB * 1e9)), Per: model.PerNode}
	}
	texts := map[string]*string{
		"pool": &stated.Pool, "project": &stated.Project, "credential": &stated.Credential, "require": &stated.Require,
		"prefer": &stated.Prefer, "policy": &stated.Policy, "budget": &stated.Budget,
	}
	for _, key := range slices.Sorted(maps.Keys(r.Parameters)) {
		switch name, value := strings.ToLower(key), r.Parameters[key]; {
		case texts[name] != nil:
			*texts[name] = value
		case name == "site":
			stated.Hosts = strings.Split(value, ",")
		case name == "time":
			request.Time, err = model.ParseDuration(value)
		case name == "retries":
			f.Spec.Retries, err = strconv.Atoi(value)
		case name == "gpus":
			request.GPUs.Per = model.PerJob
			request.GPUs.Count, err = strconv.Atoi(value)
		case r.Strict:
			err = errors.New("want one of " + strings.Join(Parameters, ", "))
		default:
			f.Notices = append(f.Notices, fmt.Sprintf("%s: the backend parameter %.40q is ignored", f.Name, key))
			delete(r.Parameters, key) // as the standard has it
		}
		if _, number := errors.AsType[*strconv.NumError](err); number {
			err = errors.New("want a whole number")
		}
		if err != nil {
			return fmt.Errorf("backend_parameters: %.40s: %w", key, err)
		}
	}
	return nil
}

// address takes a bare path for one on the broker's machine.
func address(field, raw string) (*url.URL, string, error) {
	if path.IsAbs(raw) {
		raw = (&url.URL{Scheme: "file", Path: raw}).String()
	}
	u, err := remote.Parse(raw)
	if err != nil {
		return nil, "", fmt.Errorf("%s.url: %w", field, err)
	}
	return u, raw, nil
}

// transfers is the paths and URLs in a list. Engines name a file once for each use, and it is moved once.
type transfers map[[2]string]bool

func (listed transfers) add(list []model.Transfer, t model.Transfer) []model.Transfer {
	if key := [2]string{t.Path, t.URL}; !listed[key] {
		listed[key] = true
		return append(list, t)
	}
	return list
}

func (t *Task) readInputs(f *batch.File, opts batch.Options) error {
	listed := transfers{}
	for i, in := range t.Inputs {
		field := fmt.Sprintf("inputs[%d]", i)
		if err := checkPath(field+".path", in.Path); err != nil {
			return err
		}
		transfer := model.Transfer{Path: path.Join(Root, in.Path), Content: []byte(in.Content)}
		if in.Content == "" && in.URL != "" {
			u, raw, err := address(field, in.URL)
			if err != nil {
				return err
			}
			transfer.URL, transfer.Folder = raw, in.Type == Directory
			if in.Type == "" && u.Scheme == "file" && opts.Stat != nil {
				info, err := opts.Stat(u.Path)
				transfer.Folder = err == nil && info.Mode()&fs.ModeDir != 0
			}
			transfer.Folder = transfer.Folder || in.Type == "" && u.Scheme == "s3" && strings.HasSuffix(raw, "/")
		}
		f.Spec.Downloads = listed.add(f.Spec.Downloads, transfer)
	}
	return nil
}

// Wild reports whether the output's path is a pattern.
func (o Output) Wild() bool { return o.PathPrefix != "" && strings.ContainsAny(o.Path, "*?[") }

func (t *Task) readOutputs(f *batch.File) error {
	listed := transfers{}
	for i, out := range t.Outputs {
		field := fmt.Sprintf("outputs[%d]", i)
		_, raw, err := address(field, out.URL)
		if err := cmp.Or(checkPath(field+".path", out.Path), err); err != nil {
			return err
		}
		transfer := model.Transfer{URL: raw, Path: model.LiteralGlob(path.Join(Root, out.Path)), Folder: out.Type == Directory}
		if out.Wild() {
			base, _ := doublestar.SplitPattern(out.Path)
			transfer = model.Transfer{URL: strings.TrimSuffix(raw, "/"), Path: path.Join(Root, out.Path), Folder: true}
			if below, ok := strings.CutPrefix(base+"/", out.PathPrefix); ok {
				transfer.URL += path.Join("/", below)
			}
		}
		f.Spec.Uploads = listed.add(f.Spec.Uploads, transfer)
	}
	return nil
}
