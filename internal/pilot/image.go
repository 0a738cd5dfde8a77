package pilot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/container"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

const (
	// fetchTimeout bounds the download of an image, and removeTimeout the removal of containers.
	fetchTimeout  = 30 * time.Minute
	removeTimeout = time.Minute
)

// jobVariables are those of a job's environment that mean the same in a container.
var jobVariables = []string{
	"BERTH_", "SLURM_", "PBS_", "SGE_", "JOB_ID=", "JOB_NAME=", "NSLOTS=", "NCPUS=", "OMP_NUM_THREADS=", "CUDA_VISIBLE_DEVICES=", "TMPDIR=",
}

// image runs a pilot's commands in containers. A nil image runs them as they are.
type image struct {
	runtime container.Runtime
	name    string // as the runtime has it
	gpus    bool
	paths   []string // of the node, that every container sees
	label   string   // of every container
	file    string   // that the pilot has made of it
	// lifeline keeps a process waiting, which removes the containers when the pilot ends, however it does.
	lifeline *os.File
}

// openImage finds a runtime that can start the bid's image. If there is none, it returns the move that leaves.
func (p *pilot) openImage() Move {
	want := p.bid.Image
	switch {
	case want == nil:
		return Move{}
	case want.Entered && p.lodging != nil:
		if host, err := mailbox.Box(p.lodging.share.Host).Bid(); err != nil || host.Image == nil || host.Image.Name != want.Name {
			return unfit("at this site a guest runs in its slot's image; book the slot with --image %s", want.Name)
		}
		return Move{}
	case want.Entered:
		return Move{}
	}
	var reasons []string
	for _, runtime := range container.Runtimes {
		if _, err := exec.LookPath(string(runtime)); err != nil || want.Runtime != "" && want.Runtime != string(runtime) {
			continue
		}
		move := p.tryRuntime(runtime)
		if move.Leave != model.CauseUnfit {
			return move
		}
		p.image.close()
		p.image, reasons = nil, append(reasons, move.Detail)
	}
	if len(reasons) == 0 {
		return unfit("--image needs %s on the node's PATH; load it in the site's setup", cmp.Or(want.Runtime, "apptainer, podman or docker"))
	}
	return unfit("%s", strings.Join(reasons, "; "))
}

// tryRuntime gets the image, and starts a container as the job's will be.
func (p *pilot) tryRuntime(runtime container.Runtime) Move {
	want := p.bid.Image
	im := &image{
		runtime: runtime, name: runtime.Name(want.Name), gpus: want.GPUs,
		paths: append([]string{p.bid.Dir, string(p.box)}, want.Paths...), label: "berth.bid=" + p.bid.Tag,
	}
	if im.name == "" {
		return unfit("%s runs no image such as %s", runtime, want.Name)
	}
	file := p.box.Path("image.sif")
	if fetch := runtime.Fetch(im.name, file); fetch != nil {
		if move := p.try(string(runtime)+" pull", &wire.Command{Argv: fetch, Dir: p.bid.Dir}, fetchTimeout); move.Leave != "" {
			return move
		}
		im.name, im.file = file, file
	}
	p.image = im
	if err := im.watch(); err != nil {
		return Move{Leave: model.CauseBroken, Detail: err.Error()}
	}
	return p.try(fmt.Sprintf("starting %s with %s", want.Name, runtime), &wire.Command{Argv: []string{"/bin/sh", "-c", ":"}, Dir: p.bid.Dir}, fetchTimeout)
}

func (im *image) watch() error {
	remove := im.runtime.Remove(im.label)
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	cmd := exec.Command("/bin/sh", "-c", "trap '' TERM HUP INT; read -r end || { "+remove+"; }")
	cmd.Stdin, cmd.Dir, cmd.SysProcAttr, im.lifeline = r, "/", &syscall.SysProcAttr{Setsid: true}, w
	return cmd.Start()
}

// close removes what is left of the containers, and the pilot's copy of the image.
func (im *image) close() {
	if im == nil {
		return
	}
	im.remove(im.label)
	if im.lifeline != nil {
		fmt.Fprintln(im.lifeline)
		im.lifeline.Close()
	}
	if im.file != "" {
		complain(os.Remove(im.file))
	}
}

// wrap returns the command that runs argv in a container, and its environment. env is the one that argv
// would have had on the node; of that, it gets the job's variables and those that c sets.
func (im *image) wrap(argv []string, env platform.Env, c *wire.Command) ([]string, platform.Env) {
	if im == nil {
		return argv, env
	}
	p := container.Process{Image: im.name, Argv: argv, Dir: c.Dir, GPUs: im.gpus, Labels: []string{im.label}}
	p.Env = slices.DeleteFunc(env.Distinct(), func(entry string) bool {
		return !slices.Contains(c.Env, entry) && !slices.ContainsFunc(jobVariables, func(v string) bool { return strings.HasPrefix(entry, v) })
	})
	if id := env.Get(taskVariable); id != "" {
		p.Labels = append(p.Labels, im.taskLabel(taskVariable+"="+id))
	}
	paths := slices.Clone(im.paths)
	for _, path := range []string{env.Get("TMPDIR"), env.Get(hostfileVariable)} {
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		p.Mounts = append(p.Mounts, container.Mount{Source: path, Target: filepath.Clean(path)})
	}
	argv, own := im.runtime.Command(p)
	// The two marks show whose the runtime's processes are.
	marks := []string{hostfileVariable + "=" + env.Get(hostfileVariable), taskVariable + "=" + env.Get(taskVariable)}
	return argv, platform.Env(os.Environ()).With("PWD=" + c.Dir).With(marks...).With(own...).Distinct()
}

func (im *image) taskLabel(mark string) string {
	return strings.Replace(im.label, "=", ".", 1) + "." + mark
}

// endTask removes the container of a task whose command was killed. Any other has removed its own.
func (im *image) endTask(t *task, status syscall.WaitStatus) {
	if im != nil && status.Signaled() {
		im.remove(im.taskLabel(t.mark()))
	}
}

func (im *image) remove(label string) {
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	_ = exec.CommandContext(ctx, "/bin/sh", "-c", im.runtime.Remove(label)).Run() // it fails for one that has just gone
}

// endAll removes every container, so that none is at work once its result is told.
func (im *image) endAll() {
	if im != nil {
		im.remove(im.label)
	}
}
