package cli

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// maxScript is read of a script at most. The reader refuses one that is as long.
const maxScript = 4<<20 + 1

// request is the flags of the commands that describe a job or a slot.
type request struct {
	client.JobSpec
	timing
	time     time.Duration
	eachLine string
	app      *app
}

func (a *app) requestFlags(cmd *cobra.Command) *request {
	r := &request{app: a}
	f := cmd.Flags()
	f.SortFlags = false
	f.Var(countValue(&r.Cores, 1), "cores", "cores in all: of one process, or shared evenly by --nodes or --ntasks")
	f.Var(countValue(&r.Nodes, 1), "nodes", "nodes")
	f.Var(countValue(&r.Tasks, 1), "ntasks", "tasks, such as MPI ranks")
	f.Var(sizeValue(&r.MemoryBytes), "mem", "memory on each node, such as 4G")
	f.Var(value{"[TYPE:]N", r.setGPUs}, "gpus", "GPUs in all")
	f.StringVar(&r.Features, "constraint", "", "node features, as an `EXPRESSION` such as 'avx512&ib'")
	f.BoolVar(&r.Exclusive, "exclusive", false, "share no node with other jobs")
	f.Var(durationValue(&r.time), "time", "time limit, such as 90m, 2d or 01:30:00")
	f.StringSliceVar(&r.Sites, "site", nil, "bid only at the site, or pool of hosts, with this `NAME` (repeatable)")
	f.Var(countValue(&r.Security, 0), "security", "use only sites whose security level is at least N")
	f.Var(textValue("NAME", &r.OS), "os", "use only sites that run this system, such as linux or macos")
	f.Var(textValue("EXPRESSION", &r.Require), "require", "use only queues for which this is true, such as 'node_cores >= 64 && price < 0.1'")
	f.StringArrayVar(&r.Properties, "property", nil, "use only sites with this `CAPABILITY`, such as job-type=mpi (repeatable)")
	f.StringVar(&r.Name, "name", "", "the job's `NAME` (default: that of the script or the command)")
	f.Var(value{"K[=V]", r.addEnv}, "env", "set a variable, or pass it on from here (repeatable)")
	f.StringVar(&r.Chdir, "chdir", "", "run in this `FOLDER`, which is already at the site")
	f.StringArrayVar(&r.Inputs, "in", nil, "copy this `PATH`, or [NAME=]URL, into the job's folder first (repeatable)")
	f.StringArrayVar(&r.Outputs, "out", nil, "bring back what matches this `GLOB` afterwards, or with GLOB=URL send it there (repeatable)")
	f.StringArrayVar(&r.Needs, "needs", nil, "use only sites with this `NAME` under paths, and export it (repeatable)")
	f.StringVar(&r.Check, "check", "", "start only where this shell `COMMAND` succeeds in the allocation")
	f.Var(textValue("REF", &r.Image), "image", "run in this container image, such as debian:12 or a .sif file at the site")
	f.Var(countValue(&r.Retries, 0), "retries", "start it again up to N times if it fails or is lost")
	f.BoolVar(&r.Attended, "attended", false, "start only while the broker runs, so that no unreachable site can hold the job up")
	f.Var(textValue("NAME", &r.Project), "project", "charge it to this project too")
	f.Var(textValue("NAME", &r.Credential), "credential", "log in with your credentials of this name")
	f.StringArrayVar(&r.Notify, "notify", nil, "tell this e-mail address or webhook `TARGET` how it goes (repeatable)")
	f.StringSliceVar(&r.NotifyOn, "notify-on", nil, "tell only of these `TOPICS`: started, ended, failed, at-risk, violation")
	f.Var(value{"POLICY", r.setPolicy}, "policy", "how to choose queues: "+policyNames()+" (default: race);\nwith a set time: "+
		strings.Join(model.PolicyNames(model.TimedPolicies), ", ")+" (default: planned); config.yaml may set others")
	_ = cmd.RegisterFlagCompletionFunc("policy", cobra.FixedCompletions(model.PolicyNames(anyPolicy), cobra.ShellCompDirectiveNoFileComp))
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.TrimPrefix(name, "job-")) // as sbatch has it
	})
	_ = cmd.RegisterFlagCompletionFunc("site", completeSites)
	return r
}

func (r *request) setGPUs(s string) error {
	if i := strings.LastIndex(s, ":"); i >= 0 {
		r.GPUType, s = s[:i], s[i+1:]
	}
	return countValue(&r.GPUs, 1).Set(s)
}

// anyPolicy is what --policy takes. The broker knows which kind the request calls for.
var anyPolicy = slices.Concat(model.Policies, model.TimedPolicies)

func (r *request) setPolicy(name string) error {
	policy, err := model.ParsePolicy(name, anyPolicy)
	r.Policy = string(policy)
	return err
}

func (r *request) addEnv(entry string) error {
	if !strings.Contains(entry, "=") {
		value, set := os.LookupEnv(entry)
		if !set {
			return fmt.Errorf("it is not set here; set it, or give its value as %s=VALUE", entry)
		}
		entry += "=" + value
	}
	r.Env = append(r.Env, entry)
	return nil
}

// spec returns the job that the flags and the arguments describe, once the broker has its lines.
func (r *request) spec(cmd *cobra.Command, args []string) (client.JobSpec, error) {
	if len(args) == 0 {
		return client.JobSpec{}, model.Invalidf("nothing to run: give a batch script, or a command after --, as in %s -- hostname", cmd.CommandPath())
	}
	spec, err := r.read(cmd, args)
	if err == nil {
		err = r.app.sendLines(cmd.Context(), r.eachLine, &spec)
	}
	return spec, err
}

// read is spec for a job that need have nothing to run.
func (r *request) read(cmd *cobra.Command, args []string) (spec client.JobSpec, err error) {
	spec = r.JobSpec
	spec.TimeS, spec.Key, spec.Command = r.time.Seconds(), rand.Text(), args
	if r.eachLine != "" {
		spec.Lines = r.eachLine // until it is sent; a command that takes no lines is refused for it
	}
	if err := r.apply(&spec); err != nil {
		return spec, err
	}
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		if isCommand(args[0]) {
			return spec, model.Invalidf("%s is no batch script here; to run it as a command, put -- before it", args[0])
		}
		content, err := readScript(args[0])
		if err != nil {
			return spec, err
		}
		spec.Script, spec.Command = &client.Script{Name: args[0], Content: content}, args[1:]
	}
	if spec.SubmitDir, err = os.Getwd(); err != nil {
		return spec, err
	}

	// The API is JSON, which would quietly replace bytes that are not UTF-8.
	notText := func(s string) bool { return !utf8.ValidString(s) }
	all := slices.Concat(args, spec.Env, spec.Inputs, spec.Outputs, []string{spec.Name, spec.Check, spec.Image, spec.Chdir, spec.SubmitDir, spec.WaitFor})
	if i := slices.IndexFunc(all, notText); i >= 0 {
		return spec, model.Invalidf("%q is not UTF-8; convert it, or pass it in a file with --in", all[i])
	}
	spec.SubmitEnv = slices.DeleteFunc(os.Environ(), notText)
	return spec, r.app.sendFiles(cmd.Context(), &spec)
}

// isCommand reports whether a word names a program on the PATH, and no file here.
func isCommand(word string) bool {
	_, err := exec.LookPath(word)
	return err == nil && !isFile(word)
}

func readScript(name string) ([]byte, error) { return readInput(name, maxScript, "a batch script") }
