// Package intake turns what a user submits into a valid spec: it reads the script, lets the flags
// override it, and says what the user should know before anything is queued.
package intake

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/stage"
)

// Limits on what one job may state.
const (
	MaxName    = 200
	MaxRetries = 1000
)

// Read returns the spec of a submission, and notices for its user. Errors are *model.InvalidError.
func Read(in client.JobSpec, settings config.Config) (*model.Spec, []string, error) {
	spec, notices := &model.Spec{Command: in.Command}, []string{}
	switch {
	case in.Script != nil:
		file, err := sbatch.Read(in.Script.Name, in.Script.Content, sbatch.Options{Plugins: settings.Plugins()})
		if err != nil {
			return nil, nil, err
		}
		if file.Unrunnable != nil {
			return nil, nil, file.Unrunnable
		}
		spec, notices = &file.Spec, append(notices, file.Notices...)
		spec.Command = slices.Concat([]string{in.Script.Name}, in.Command)
	case len(in.Command) == 0 || in.Command[0] == "":
		return nil, nil, model.Invalidf("nothing to run: give a script, or a command after --")
	}

	spec.Name = cmp.Or(in.Name, spec.Name, filepath.Base(spec.Command[0]))
	spec.Chdir = cmp.Or(in.Chdir, spec.Chdir)
	spec.Sites, spec.Needs, spec.Check = in.Sites, in.Needs, in.Check
	spec.Env, spec.SubmitEnv, spec.SubmitDir = in.Env, in.SubmitEnv, filepath.Clean(in.SubmitDir)
	spec.Inputs, spec.Retries, spec.Attended = in.Inputs, in.Retries, in.Attended
	spec.Outputs = slices.Clone(in.Outputs)
	if in.Policy != "" {
		policy, err := model.ParsePolicy(in.Policy, model.Policies)
		if err != nil {
			return nil, nil, model.Invalidf("--policy %q: %v", in.Policy, err)
		}
		spec.Policy = policy
	}
	if err := cmp.Or(override(spec, in), validate(spec), validateFiles(spec)); err != nil {
		return nil, nil, err
	}
	for i, glob := range spec.Outputs {
		spec.Outputs[i] = path.Clean(glob)
	}
	return spec, append(notices, travelNotices(spec, settings)...), nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func validate(spec *model.Spec) error {
	switch {
	case len(spec.Name) > MaxName:
		return model.Invalidf("--name is %d bytes long: want at most %d", len(spec.Name), MaxName)
	case spec.Retries < 0 || spec.Retries > MaxRetries:
		return model.Invalidf("--retries %d: want 0 to %d", spec.Retries, MaxRetries)
	case !filepath.IsAbs(spec.SubmitDir):
		return model.Invalidf("submit_dir %q: want an absolute path", spec.SubmitDir)
	}
	for _, entry := range spec.Env {
		if name, _, ok := strings.Cut(entry, "="); !ok || !variableName.MatchString(name) {
			return model.Invalidf("--env %q: want NAME=VALUE, with a name of letters, digits and _", entry)
		}
	}
	for _, name := range spec.Needs {
		if !variableName.MatchString(name) {
			return model.Invalidf("--needs %q: want a name from a site's paths in config.yaml", name)
		}
	}
	for _, text := range slices.Concat(spec.Command, spec.Env, spec.SubmitEnv, []string{spec.Name, spec.Check, spec.Chdir}) {
		if strings.ContainsRune(text, 0) {
			return model.Invalidf("%q holds a NUL byte, which no program can be given", text)
		}
	}
	return spec.Request.Validate()
}

func validateFiles(spec *model.Spec) error {
	sources := map[string]string{}
	for _, input := range spec.Inputs {
		source, name := stage.Locate(spec.SubmitDir, input)
		if _, err := os.Stat(source); err != nil || input == "" {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			return model.Invalidf("--in %q: %v; want a file or a folder on this machine", input, cmp.Or(err, fs.ErrNotExist))
		}
		if other, taken := sources[name]; taken && other != source {
			return model.Invalidf("--in %s and --in %s would both be %s in the job's folder; rename one", other, source, name)
		}
		sources[name] = source
	}
	for _, glob := range spec.Outputs {
		if !filepath.IsLocal(glob) || !doublestar.ValidatePattern(glob) {
			return model.Invalidf("--out %q: want a name or a pattern inside the job's folder, such as results or 'out/*.csv'", glob)
		}
	}
	return nil
}

// travelNotices tells of what the job has here and will not have at a site that is reached by ssh.
func travelNotices(spec *model.Spec, settings config.Config) (notices []string) {
	var far []string
	for _, s := range settings.Sites {
		if s.SSH != "" && (len(spec.Sites) == 0 || slices.Contains(spec.Sites, s.Name)) {
			far = append(far, s.Name)
		}
	}
	if len(far) == 0 {
		return nil
	}
	where := strings.Join(far, ", ")
	env := platform.Env(spec.SubmitEnv)
	if active := cmp.Or(env.Get("VIRTUAL_ENV"), env.Get("CONDA_DEFAULT_ENV"), env.Get("CONDA_PREFIX")); active != "" {
		notices = append(notices, fmt.Sprintf("the active environment %s does not travel to %s; activate one there in the script, or in the site's setup", active, where))
	}
	program := spec.Command[0]
	if spec.Script == nil && strings.Contains(program, "/") && !filepath.IsAbs(program) && len(spec.Inputs) == 0 && spec.Chdir == "" {
		notices = append(notices, fmt.Sprintf("%s will not be at %s; copy it with --in, or name a folder there with --chdir", program, where))
	}
	return notices
}
