// Package container makes the commands that run a program in an image, with Apptainer, Podman or Docker.
// It starts nothing itself.
package container

import (
	"encoding/csv"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Runtime is a program that runs containers, by its name.
type Runtime string

// The runtimes.
const (
	Apptainer Runtime = "apptainer"
	Podman    Runtime = "podman"
	Docker    Runtime = "docker"
	// None stands for a runtime in the settings of a site that is to run no containers.
	None Runtime = "none"
)

// Runtimes lists them in order of preference. Apptainer's processes stay within the scheduler's limits.
var Runtimes = []Runtime{Apptainer, Podman, Docker}

var reference = regexp.MustCompile(`^[\w./][^\x00-\x1f\x7f]*$`)

// Validate reports an image that a runtime could take for an option.
func Validate(image string) error {
	if !reference.MatchString(image) {
		return model.Invalidf("--image %q: want a name such as debian:12, or the path of a .sif file at the site", image)
	}
	return nil
}

// isFile reports whether an image is a file or a folder of Apptainer's.
func isFile(image string) bool {
	return image[0] == '/' || image[0] == '.' || strings.HasSuffix(image, ".sif") && !strings.Contains(image, ":")
}

func isArchive(image string) bool {
	return strings.HasPrefix(image, "docker-archive:") || strings.HasPrefix(image, "oci-archive:")
}

// Name returns a valid image as the runtime names it, or "" if it runs none of that kind.
func (r Runtime) Name(image string) string {
	bare := strings.TrimPrefix(image, "docker://")
	foreign := isFile(image) || strings.Contains(bare, "://")
	switch {
	case r == Apptainer && (foreign || isArchive(image)):
		return image
	case r == Apptainer:
		return "docker://" + bare
	case foreign, r == Docker && isArchive(image):
		return ""
	}
	return bare
}

// Fetch returns the command that makes a file of an image, for a runtime that would otherwise go to the
// registry at every start. It is nil if none is needed.
func (r Runtime) Fetch(name, file string) []string {
	if r != Apptainer || isFile(name) {
		return nil
	}
	return []string{string(r), "--silent", "pull", "--force", "--", file, name}
}

// Mount makes a file or a folder of the node appear in the container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// option returns the value of --mount, which all runtimes read as CSV.
func (m Mount) option() string {
	fields := []string{"type=bind", "source=" + m.Source, "destination=" + m.Target}
	if m.ReadOnly {
		fields = append(fields, "readonly")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a Builder does not fail
	return strings.TrimSuffix(line.String(), "\n")
}

// Process is a program to run in a container.
type Process struct {
	Image  string // as the runtime names it
	Argv   []string
	Dir    string       // in the container
	Env    platform.Env // on top of the image's own
	Mounts []Mount
	GPUs   bool // it gets those in Env's CUDA_VISIBLE_DEVICES, or without that, all
	// Labels are what [Runtime.Remove] finds the container by.
	Labels []string
}

// exportsVariable carries the process's variables as shell text. So they are on no command line, steer
// no runtime, and may hold anything.
const exportsVariable = "BERTH_EXPORTS"

// entry runs in place of the image's entry point. Being a shell, it gives the usual codes for a program
// that can't be started.
const entry = `eval "$` + exportsVariable + `"; unset ` + exportsVariable + `; exec "$@"`

const (
	devicesVariable = "CUDA_VISIBLE_DEVICES"
	labelVariable   = "BERTH_LABEL_"
)

// Command returns the command that runs p, and the variables that it needs on top of the node's. It has
// p's streams and exit code, and passes signals on.
func (r Runtime) Command(p Process) (argv []string, env platform.Env) {
	argv = []string{string(r)}
	if r == Apptainer {
		argv = append(argv, "--silent", "exec", "--cleanenv", "--no-eval", "--pwd", p.Dir)
		if p.GPUs {
			argv = append(argv, "--nv")
		}
		for i, label := range p.Labels { // it has none, so its processes carry them
			p.Env = p.Env.With(fmt.Sprintf("%s%d=%s", labelVariable, i, label))
		}
	} else {
		argv = append(argv, r.engineOptions(&p)...)
		p.Env = p.Env.Without(devicesVariable + "=") // the container numbers its own from 0
	}
	for i, m := range p.Mounts {
		if !slices.ContainsFunc(p.Mounts[:i], func(o Mount) bool { return o.Target == m.Target }) {
			argv = append(argv, "--mount", m.option())
		}
	}
	exports := exportsVariable + "="
	for _, variable := range p.Env {
		exports += "export " + platform.Quote(variable) + ";"
	}
	if argv = append(argv, "--", p.Image); r == Apptainer {
		argv, exports = append(argv, "/bin/sh"), "APPTAINERENV_"+exports
	}
	return slices.Concat(argv, []string{"-c", entry, "berth"}, p.Argv), platform.Env{exports}
}

// engineOptions returns what Podman and Docker need. Without --init the program would be process 1, which
// ignores the signals that it does not catch.
func (r Runtime) engineOptions(p *Process) []string {
	options := []string{
		"run", "--rm", "--interactive", "--init", "--network=host", "--log-driver=none", "--security-opt=label=disable",
		"--entrypoint=/bin/sh", "--workdir=" + p.Dir, "--env=" + exportsVariable,
	}
	for _, label := range p.Labels {
		options = append(options, "--label="+label)
	}
	// What the job writes must be the user's, who is root in a container of Podman's.
	if r == Podman {
		options = append(options, "--user=0:0")
	} else {
		options = append(options, fmt.Sprintf("--user=%d:%d", os.Getuid(), os.Getgid()))
	}
	switch devices := p.Env.Get(devicesVariable); {
	case !p.GPUs:
	case r == Docker && devices == "":
		options = append(options, "--gpus=all")
	case r == Docker:
		options = append(options, `--gpus="device=`+devices+`"`)
	case devices == "":
		options = append(options, "--device=nvidia.com/gpu=all")
	default:
		for device := range strings.SplitSeq(devices, ",") {
			options = append(options, "--device=nvidia.com/gpu="+device)
		}
	}
	return options
}

// Remove returns shell text that ends the containers with a label, which outlive a command that is killed.
func (r Runtime) Remove(label string) string {
	if r == Apptainer {
		return fmt.Sprintf(`for f in $(grep -lszx %s /proc/[0-9]*/environ); do f=${f%%/*}; kill -KILL "${f##*/}"; done 2>/dev/null`,
			platform.Quote(labelVariable+"[0-9]*="+label))
	}
	return fmt.Sprintf(`for id in $(%[1]s ps --all --quiet --filter %[2]s); do %[1]s kill "$id"; %[1]s rm --force "$id"; done >/dev/null 2>&1`,
		r, platform.Quote("label="+label))
}
