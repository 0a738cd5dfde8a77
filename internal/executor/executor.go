// Package executor runs the executors of a TES task, in turn, in the job's folder at a site.
//
// The paths that the task names lie under one folder there, and are mounted where the task has them: in a
// container, or at a site with no runtime for those, in a mount namespace over the node's own programs.
package executor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/container"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/platform"
)

// tailSize is how much of each stream a task's log keeps.
const tailSize = 16 << 10

type run struct {
	task    tes.Task
	root    string
	runtime container.Runtime // empty for a mount namespace
	mounts  []container.Mount
	log     tes.TaskLog
	stopped chan os.Signal
}

// findRuntime returns the one that the site's settings name, or else any.
func findRuntime() (container.Runtime, error) {
	named := os.Getenv(tes.RuntimeVariable)
	for _, runtime := range container.Runtimes {
		if _, err := exec.LookPath(string(runtime)); err == nil && (named == "" || named == string(runtime)) {
			return runtime, nil
		}
	}
	if named != "" && named != string(container.None) {
		return "", fmt.Errorf("a task needs %s on the node's PATH; load it in the site's setup", named)
	}
	if said, err := exec.Command("bwrap", "--bind", "/", "/", "true").CombinedOutput(); err != nil {
		return "", fmt.Errorf("a task needs a container runtime on the node, or bubblewrap: %s", cmp.Or(strings.TrimSpace(string(said)), err.Error()))
	}
	return "", nil
}

// Check reports why no task could run on this node.
func Check() error {
	_, err := findRuntime()
	return err
}

// Run runs the task in the current folder, and returns the exit code of the executor that ended it.
func Run() (code int, err error) {
	r := &run{log: tes.TaskLog{Logs: []tes.ExecutorLog{}, Outputs: []tes.OutputLog{}}, stopped: make(chan os.Signal, 1)}
	signal.Notify(r.stopped, syscall.SIGTERM, syscall.SIGINT) // the executor gets it too, and then its log is written
	plan, err := os.ReadFile(tes.PlanFile)
	if err := cmp.Or(err, json.Unmarshal(plan, &r.task)); err != nil {
		return 0, err
	}
	if r.runtime, err = findRuntime(); err == nil {
		err = r.furnish()
	}
	if err == nil && r.runtime == "" {
		r.log.SystemLogs = append(r.log.SystemLogs, "the site runs no containers, so the executors had the node's programs and not their images")
	}
	for i := 0; i < len(r.task.Executors) && err == nil && code == 0; i++ {
		if code, err = r.execute(i); r.task.Executors[i].IgnoreError && len(r.stopped) == 0 {
			code = 0
		}
	}
	if r.listOutputs(); err != nil {
		r.log.SystemLogs = append(r.log.SystemLogs, err.Error())
	}
	log, _ := json.Marshal(r.log) // plain values can't fail
	return code, cmp.Or(err, os.WriteFile(tes.LogFile, log, 0o644))
}

// system are the folders that an image has things of its own in. An input there is mounted by itself.
var system = []string{"/", "/bin", "/etc", "/lib", "/lib64", "/opt", "/sbin", "/usr", "/usr/bin", "/usr/lib", "/usr/local", "/usr/local/bin", "/var"}

// furnish makes the folders that the task writes in, and decides what is mounted.
func (r *run) furnish() (err error) {
	if r.root, err = filepath.Abs(tes.Root); err != nil {
		return err
	}
	var targets []string
	folder := func(p string) {
		targets, err = append(targets, path.Clean(p)), cmp.Or(err, os.MkdirAll(r.here(p), 0o777))
	}
	file := func(p string) {
		if p == "" {
			return
		}
		if !slices.Contains(system, path.Dir(p)) {
			folder(path.Dir(p))
		} else if targets = append(targets, path.Clean(p)); !exists(r.here(p)) {
			err = cmp.Or(err, os.MkdirAll(r.here(path.Dir(p)), 0o777), os.WriteFile(r.here(p), nil, 0o666))
		}
	}
	for _, volume := range append([]string{"/tmp"}, r.task.Volumes...) {
		folder(volume)
	}
	for _, in := range r.task.Inputs {
		file(in.Path)
	}
	for _, out := range r.task.Outputs {
		if base, _ := doublestar.SplitPattern(out.Path); out.Wild() {
			folder(base)
		} else if out.Type == tes.Directory {
			folder(out.Path)
		} else {
			file(out.Path)
		}
	}
	for _, e := range r.task.Executors {
		file(e.Stdout)
		file(e.Stderr)
	}
	slices.Sort(targets)
	for _, target := range targets {
		if !r.mounted(target) {
			r.mounts = append(r.mounts, container.Mount{Source: r.here(target), Target: target})
		}
	}
	return err
}

func (r *run) here(p string) string { return filepath.Join(r.root, p) }

func (r *run) mounted(p string) bool {
	return slices.ContainsFunc(r.mounts, func(m container.Mount) bool { return within(m.Target, p) })
}

func within(dir, p string) bool {
	return p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

func exists(p string) bool {
	_, err := os.Stat(p)
	return err == nil
}

func (r *run) execute(i int) (int, error) {
	e := r.task.Executors[i]
	cmd, err := r.command(e)
	if err != nil {
		return 0, err
	}
	var stdout, stderr tail
	outputs := map[string]io.Writer{"": io.Discard}
	for _, name := range []string{e.Stdout, e.Stderr} {
		if outputs[name] == nil {
			f, err := os.Create(r.here(name))
			if err != nil {
				return 0, err
			}
			defer f.Close()
			outputs[name] = f
		}
	}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(outputs[e.Stdout], &stdout, os.Stdout), io.MultiWriter(outputs[e.Stderr], &stderr, os.Stderr)
	if e.Stdin != "" {
		f, err := os.Open(r.here(e.Stdin))
		if err != nil {
			return 0, fmt.Errorf("executors[%d].stdin %s is none of the task's files", i, e.Stdin)
		}
		defer f.Close()
		cmd.Stdin = f
	}
	cmd.WaitDelay = time.Second // for what it has left running
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	code := cmd.ProcessState.ExitCode()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		code = 128 + int(status.Signal())
	}
	r.log.Logs = append(r.log.Logs, tes.ExecutorLog{StartTime: tes.Time(began), EndTime: tes.Time(time.Now()), Stdout: string(stdout), Stderr: string(stderr), ExitCode: code})
	return code, nil
}

func (r *run) command(e tes.Executor) (*exec.Cmd, error) {
	var env platform.Env
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		env = append(env, name+"="+e.Env[name])
	}
	dir, mounts := path.Clean(cmp.Or(e.Workdir, "/")), r.mounts
	if r.mounted(dir) || r.runtime == "" && !exists(dir) {
		if err := os.MkdirAll(r.here(dir), 0o777); err != nil {
			return nil, err
		}
		if !r.mounted(dir) {
			mounts = append([]container.Mount{{Source: r.here(dir), Target: dir}}, mounts...)
		}
	}
	argv := slices.Concat(namespace(mounts), []string{"--setenv", "TMPDIR", "/tmp", "--chdir", dir, "--", "/bin/sh", "-c", `exec "$@"`, "berth"}, e.Command)
	if r.runtime != "" {
		image := r.runtime.Name(e.Image)
		if image == "" {
			return nil, errors.New(string(r.runtime) + " runs no image such as " + e.Image)
		}
		gpus := os.Getenv("CUDA_VISIBLE_DEVICES")
		if gpus != "" {
			env = env.With("CUDA_VISIBLE_DEVICES=" + gpus)
		}
		argv, env = r.runtime.Command(container.Process{Image: image, Argv: e.Command, Dir: dir, Env: env, Mounts: mounts, GPUs: gpus != ""})
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = platform.Env(os.Environ()).With(env...)
	return cmd, nil
}

// namespace returns the command that shows the node's files with the mounts among them. The folders above a
// mount are made anew, entry by entry, so that making its place changes nothing on the node.
func namespace(mounts []container.Mount) []string {
	argv := []string{"bwrap", "--die-with-parent"}
	var show func(dir string)
	show = func(dir string) {
		entries, _ := os.ReadDir(dir) // one that can't be read shows as empty
		for _, entry := range entries {
			p := path.Join(dir, entry.Name())
			above := slices.ContainsFunc(mounts, func(m container.Mount) bool { return within(p, m.Target) })
			switch to, err := os.Readlink(p); {
			case slices.ContainsFunc(mounts, func(m container.Mount) bool { return m.Target == p }):
			case above:
				show(p)
			case err == nil:
				argv = append(argv, "--symlink", to, p)
			default:
				argv = append(argv, "--dev-bind-try", p, p)
			}
		}
	}
	show("/")
	for _, m := range mounts {
		argv = append(argv, "--bind", m.Source, m.Target)
	}
	return argv
}

func (r *run) listOutputs() {
	tree := os.DirFS(r.root)
	for _, out := range r.task.Outputs {
		names, prefix := []string{path.Clean(out.Path)[1:]}, path.Clean(out.Path)
		if out.Wild() {
			names, _ = doublestar.Glob(tree, names[0])
			prefix = out.PathPrefix
		}
		for _, name := range names {
			_ = fs.WalkDir(tree, name, func(name string, _ fs.DirEntry, _ error) error { // the broker tells of what is missing
				if info, err := fs.Stat(tree, name); err == nil && info.Mode().IsRegular() {
					url := out.URL
					if below := strings.TrimPrefix(strings.TrimPrefix("/"+name, prefix), "/"); below != "" {
						url = strings.TrimSuffix(url, "/") + "/" + below
					}
					r.log.Outputs = append(r.log.Outputs, tes.OutputLog{URL: url, Path: "/" + name, Size: strconv.FormatInt(info.Size(), 10)})
				}
				return nil
			})
		}
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-tailSize, 0):]
	return len(p), nil
}
