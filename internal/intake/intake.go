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
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/container"
	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/jobfile"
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
func Read(in client.JobSpec, settings config.Config, now time.Time, policy allow.Policy) (*model.Spec, []string, error) {
	offered, err := takeOffer(&in, false, settings, now)
	switch {
	case err != nil:
		return nil, nil, err
	case isVGDL(in):
		return nil, nil, &model.InvalidError{File: in.Script.Name, Msg: "this is vgDL, which describes slots and runs nothing: give it to berth book, and then use berth run --slot"}
	case in.Script == nil && (len(in.Command) == 0 || in.Command[0] == ""):
		return nil, nil, model.Invalidf("nothing to run: give a script, or a command after --")
	}
	spec, notices, err := readSpec(in, false, settings, now, policy)
	if err != nil {
		return nil, nil, err
	}
	if in.Slot != "" {
		id, _, _ := strings.Cut(in.Slot, "/")
		if spec.Slot, err = model.ParseSlotID(id); err != nil {
			return nil, nil, model.Invalidf("--slot: %v", err)
		}
	}
	if in.WaitFor != "" {
		spec.WaitFor, _ = stage.Locate(spec.SubmitDir, in.WaitFor)
	}
	if err := takeTransfers(spec); err != nil {
		return nil, nil, err
	}
	if err := validateFiles(spec, in.Upload != ""); err != nil {
		return nil, nil, err
	}
	for i, glob := range spec.Outputs {
		spec.Outputs[i] = path.Clean(glob)
	}
	if spec.Window.Timed() { // the plan allows for the time that they take to copy
		for _, input := range spec.Inputs {
			source, _ := stage.Locate(spec.SubmitDir, input)
			spec.InputBytes += stage.Measure(source).Bytes
		}
	}
	return spec, append(append(notices, offered...), travelNotices(spec, settings)...), nil
}

// readSpec reads what a job and the holder of a slot have in common.
func readSpec(in client.JobSpec, hold bool, settings config.Config, now time.Time, policy allow.Policy) (*model.Spec, []string, error) {
	zone, err := Zone(in.Zone)
	if err != nil {
		return nil, nil, err
	}
	spec, notices, calls := &model.Spec{Command: in.Command}, []string{}, ""
	if in.Script != nil {
		file, err := jobfile.Read(in.Script.Name, in.Script.Content, batch.Options{
			Plugins: settings.Plugins(), Dir: in.SubmitDir, Confined: in.Upload != "", Zone: zone,
			Stat: func(path string) (fs.FileInfo, error) { return policy.FS(path).Stat(".") },
		})
		if err != nil {
			return nil, nil, err
		}
		if file.Unrunnable != nil {
			return nil, nil, file.Unrunnable
		}
		spec, notices, calls = &file.Spec, append(notices, file.Notices...), file.Calls
		spec.Command = slices.Concat([]string{in.Script.Name}, in.Command)
		notices = append(notices, takeStated(&in, file, settings, now)...)
		notices = append(notices, takeMail(spec, file.Portable, settings.SMTP)...)
	}
	if spec.Name = cmp.Or(in.Name, spec.Name); spec.Name == "" && len(spec.Command) > 0 {
		spec.Name = filepath.Base(spec.Command[0])
	}
	spec.Hold, spec.Chdir = hold, cmp.Or(in.Chdir, spec.Chdir)
	spec.Sites, spec.Needs, spec.Check = in.Sites, in.Needs, cmp.Or(in.Check, spec.Check)
	spec.Project, spec.Credential = in.Project, in.Credential
	spec.Image = cmp.Or(in.Image, spec.Image)
	spec.Env, spec.SubmitEnv, spec.SubmitDir = append(scriptEnv(spec.Env, in.SubmitEnv), in.Env...), in.SubmitEnv, filepath.Clean(in.SubmitDir)
	spec.Inputs, spec.Outputs, spec.Retries = slices.Concat(spec.Inputs, in.Inputs), slices.Concat(spec.Outputs, in.Outputs), cmp.Or(in.Retries, spec.Retries)

	if err := cmp.Or(contradiction(in), override(spec, in), validate(spec, in), setDemands(spec, in), setNotify(spec, in, settings.SMTP)); err != nil {
		return nil, nil, err
	}
	if !hold {
		told, err := setArray(spec, in, calls)
		if err := cmp.Or(err, setPool(spec, in), setAfter(spec, in)); err != nil {
			return nil, nil, err
		}
		notices = append(notices, told...)
	}
	taken, err := takeScriptTimes(spec, &in, now.In(zone))
	if err != nil {
		return nil, nil, err
	}
	if spec.Window, err = window(in, spec.Limit(), now.In(zone)); err != nil {
		return nil, nil, err
	}
	return spec, append(notices, taken...), setTerms(spec, in, settings.Strategy)
}

// scriptEnv gives the variables that a script names without a value the submitter's, if there is one.
func scriptEnv(stated []string, submitter platform.Env) (env []string) {
	for _, entry := range stated {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value := submitter.Get(entry); value != "" {
			env = append(env, entry+"="+value)
		}
	}
	return env
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func validate(spec *model.Spec, in client.JobSpec) error {
	switch {
	case strings.Contains(in.Key, "\n"): // the keys of a booking's slots are made with one
		return model.Invalidf("idempotency_key %q: want one line", in.Key)
	case len(spec.Name) > MaxName:
		return model.Invalidf("--name is %d bytes long: want at most %d", len(spec.Name), MaxName)
	case spec.Retries < 0 || spec.Retries > MaxRetries:
		return model.Invalidf("--retries %d: want 0 to %d", spec.Retries, MaxRetries)
	case !filepath.IsAbs(spec.SubmitDir):
		return model.Invalidf("submit_dir %q: want an absolute path", spec.SubmitDir)
	}
	for flag, name := range map[string]string{"project": in.Project, "credential": in.Credential} {
		if name != "" && !model.PlainName(name) {
			return model.Invalidf("--%s %.80q: %s", flag, name, model.WantPlainName)
		}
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
	for _, text := range slices.Concat(spec.Command, spec.Env, spec.SubmitEnv, []string{spec.Name, spec.Check, spec.Chdir, in.WaitFor, in.Reservation}) {
		if strings.ContainsRune(text, 0) {
			return model.Invalidf("%q holds a NUL byte, which no program can be given", text)
		}
	}
	if spec.Image != "" {
		if err := container.Validate(spec.Image); err != nil {
			return err
		}
	}
	return spec.Request.Validate()
}

// validateFiles checks the inputs and outputs. The inputs of a job that was uploaded are all in its folder.
func validateFiles(spec *model.Spec, uploaded bool) error {
	sources := map[string]string{}
	for _, input := range spec.Inputs {
		if uploaded && !filepath.IsLocal(input) {
			return model.Invalidf("--in %q: want the name of something that was uploaded, or for a file on the server, a file:// URL", input)
		}
		source, name := stage.Locate(spec.SubmitDir, input)
		if _, err := os.Stat(source); err != nil && spec.WaitFor == "" && len(spec.After) == 0 || input == "" {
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
		if err := validateGlob(glob); err != nil {
			return err
		}
	}
	return nil
}

func validateGlob(glob string) error {
	if !filepath.IsLocal(glob) || !doublestar.ValidatePattern(glob) {
		return model.Invalidf("--out %q: want a name or a pattern inside the job's folder, such as results or 'out/*.csv'", glob)
	}
	return nil
}

// travelNotices tells of what the job has here and will not have at a site that is reached by ssh.
func travelNotices(spec *model.Spec, settings config.Config) (notices []string) {
	var far []string
	for _, s := range settings.Sites {
		if s.SSH != "" && (len(spec.Sites) == 0 || slices.ContainsFunc(spec.Sites, s.Called)) {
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
	if spec.Script == nil && strings.Contains(program, "/") && !filepath.IsAbs(program) && !spec.HasInputs() && spec.Chdir == "" {
		notices = append(notices, fmt.Sprintf("%s will not be at %s; copy it with --in, or name a folder there with --chdir", program, where))
	}
	return notices
}
