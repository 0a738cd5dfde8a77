package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/container"
	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/remote"
)

// maxCount bounds cores and max_bids, so that arithmetic on them is safe.
const maxCount = 1_000_000

var (
	supportedKinds = []string{KindLocal, KindSlurm, KindHost, KindPBS, KindGridEngine, KindHTCondor, KindKubernetes, KindLease, KindBerth, KindTES}

	siteName     = regexp.MustCompile(`^\w[\w.-]{0,63}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	namespace    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	optionName   = regexp.MustCompile(`^-{0,2}[A-Za-z][\w.-]+$`)
)

// A problem is what is wrong with a site, with enough of its place to find the line in a file.
type problem struct {
	key    string
	member string // the variable to blame within the key's value, if any
	item   int    // the list item to blame, counted from 1, if any
	msg    string
}

func problemf(key, format string, args ...any) *problem {
	return &problem{key: key, msg: key + ": " + fmt.Sprintf(format, args...)}
}

func (p *problem) atItem(i int) *problem {
	p.item = i + 1
	return p
}

func (p *problem) atMember(name string) *problem {
	p.member = name
	return p
}

// check returns the site's first problem, or nil.
func (s Site) check() *problem {
	return cmp.Or(
		checkName(s.Name),
		s.checkKind(),
		s.checkKeysApply(),
		s.checkSSH(),
		checkUsers("open_to", s.OpenTo),
		s.checkLease(),
		s.checkKubernetes(),
		s.checkDelegate(),
		checkWorkdir(s.Workdir),
		s.checkNodeWorkdir(),
		checkVariables("env", s.Env),
		checkText("setup", s.Setup),
		checkVariables("paths", s.Paths),
		checkContainer(container.Runtime(s.Container)),
		checkDuration("poll", s.Poll),
		checkDuration("max_idle", s.MaxIdle),
		checkCount("max_bids", s.MaxBids),
		checkCount("cores", s.Cores),
		checkCount("security", s.Security),
		checkLine("os", s.OS),
		checkSpeed(s.Speed),
		checkQueues(s.Queues),
		checkOptionNames("drop_options", s.DropOptions),
		checkAddOptions(s.AddOptions),
		checkOptionNames("plugin_options", s.PluginOptions),
	)
}

func checkContainer(r container.Runtime) *problem {
	if r != "" && r != container.None && !slices.Contains(container.Runtimes, r) {
		return problemf("container", "%q: want apptainer, podman, docker or none", r)
	}
	return nil
}

func checkName(name string) *problem {
	switch {
	case name == "":
		return problemf("name", "every site needs one, such as alpha")
	case !siteName.MatchString(name):
		return problemf("name", `%q: want up to 64 letters, digits, "_", "." and "-", not starting with "." or "-"`, name)
	}
	return nil
}

func (s Site) checkKind() *problem {
	switch {
	case slices.Contains(supportedKinds, s.Kind):
		return nil
	case s.Kind == "":
		return problemf("kind", "site %s needs one: slurm for a cluster, host for a machine over ssh, or local for this machine", s.Name)
	}
	return problemf("kind", "unknown kind %q; %s", s.Kind, yamldoc.Remedy(s.Kind, supportedKinds))
}

func (s Site) checkKeysApply() *problem {
	for _, f := range s.fields() {
		if f.only != nil && !slices.Contains(f.only, s.Kind) && f.value.stated() {
			return problemf(f.key, "%s is a %s site, and this is only for %s; leave it out, or change the kind", s.Name, s.Kind, strings.Join(f.only, ", "))
		}
	}
	return nil
}

func (s Site) checkLease() *problem {
	switch {
	case s.Kind != KindLease:
		return nil
	case strings.TrimSpace(s.Acquire) == "":
		return problemf("acquire", "the lease site %s needs a command that rents a machine called $BERTH_LEASE, and prints its ssh destination", s.Name)
	case strings.TrimSpace(s.Release) == "":
		return problemf("release", "the lease site %s needs a command that gives back the machine called $BERTH_LEASE", s.Name)
	case strings.TrimSpace(s.Expire) == "":
		return problemf("expire", "the lease site %s needs a command by which a machine ends itself if the broker is gone, such as sudo poweroff", s.Name)
	case s.Cores == 0:
		return problemf("cores", "the lease site %s needs the number that each of its machines has", s.Name)
	}
	return cmp.Or(checkText("acquire", s.Acquire), checkText("release", s.Release), checkText("expire", s.Expire), checkDuration("startup", s.Startup))
}

func (s Site) checkDelegate() *problem {
	if !s.Delegate() {
		return nil
	}
	for server := range strings.SplitSeq(s.URL, ",") {
		if _, err := secureURL(strings.TrimSpace(server)); err != nil {
			return problemf("url", "a site of the kind %s needs its address: %v", s.Kind, err)
		}
	}
	if s.Workdir+s.Setup != "" {
		return problemf(map[bool]string{true: "workdir", false: "setup"}[s.Workdir != ""], "a site of the kind %s sees to that itself; leave it out", s.Kind)
	}
	if _, err := remote.Parse(s.Storage); s.Storage != "" && err != nil {
		return problemf("storage", "%v", err)
	}
	return nil
}

func (s Site) checkKubernetes() *problem {
	if s.Kind != KindKubernetes {
		return nil
	}
	for i, q := range s.Queues {
		if q.Account != "" || q.QOS != "" || !namespace.MatchString(q.Partition) {
			return problemf("queues", `%q: want a namespace, of lower-case letters, digits and "-"`, q).atItem(i)
		}
	}
	if s.Workdir != "" {
		return problemf("workdir", "a pod shares no folder with the broker; leave it out, or name one in the pod with node_workdir")
	}
	return cmp.Or(checkLine("kubeconfig", s.Kubeconfig), checkLine("context", s.Context), checkLine("image", s.Image), checkLine("pod", s.Pod))
}

func (s Site) checkSSH() *problem {
	words := strings.Fields(s.SSH)
	switch {
	case len(words) == 0 && s.Kind == KindHost:
		return problemf("ssh", "the host site %s needs one, such as me@host, or hosts for a pool of machines", s.Name)
	case len(words) == 0 && len(s.SSHOptions) > 0 && s.Kind != KindLease:
		return problemf("ssh_options", "there is no ssh to give them to; add ssh, or leave them out")
	case len(words) == 0:
		return nil
	case strings.HasPrefix(words[len(words)-1], "-"):
		return problemf("ssh", `%q: want the host last, as in "-p 2222 me@host"`, s.SSH)
	case len(words) > 1 && words[0] == "ssh":
		return problemf("ssh", "%q: leave out the word ssh", s.SSH)
	case len(words) > 1 && !strings.HasPrefix(words[0], "-"):
		return problemf("ssh", `%q: want one host, after any options, as in "-p 2222 me@host"`, s.SSH)
	}
	for i, option := range s.SSHOptions {
		if option == "" {
			return problemf("ssh_options", "an item is empty; leave it out").atItem(i)
		}
		if p := checkLine("ssh_options", option); p != nil {
			return p.atItem(i)
		}
	}
	return checkLine("ssh", s.SSH)
}

func checkUsers(key string, users []string) *problem {
	for i, user := range users {
		if user == "" || strings.ContainsAny(user, ", ") {
			return problemf(key, `%q: want one user's name, or "*" for all`, user).atItem(i)
		}
		if p := checkLine(key, user); p != nil {
			return p.atItem(i)
		}
	}
	return nil
}

func checkWorkdir(dir string) *problem {
	if dir != "" && !strings.HasPrefix(dir, "/") && !strings.HasPrefix(dir, "~/") {
		return problemf("workdir", "%q: want a path that starts with / or ~/", dir)
	}
	return checkText("workdir", dir)
}

func (s Site) checkNodeWorkdir() *problem {
	switch {
	case s.NodeWorkdir == "":
	case !s.Tethered():
		return problemf("node_workdir", "is for nodes that do not see the workdir; add shared: false, or leave it out")
	case !strings.HasPrefix(s.NodeWorkdir, "/"):
		return problemf("node_workdir", "%q: want a path that starts with /", s.NodeWorkdir)
	}
	return checkText("node_workdir", s.NodeWorkdir)
}

func checkVariables(key string, variables map[string]string) *problem {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !variableName.MatchString(name) {
			return problemf(key, `%q is no variable name: want letters, digits and "_", not starting with a digit`, name).atMember(name)
		}
		if key == "paths" && variables[name] == "" {
			return problemf(key, "%s has no path; give it one, or leave it out", name).atMember(name)
		}
		if p := checkText(key, variables[name]); p != nil {
			return p.atMember(name)
		}
	}
	return nil
}

func checkDuration(key string, d time.Duration) *problem {
	if d < 0 || d > model.MaxDuration || d%time.Millisecond != 0 {
		return problemf(key, "%s: %v", d, yamldoc.ErrPositiveDuration)
	}
	return nil
}

func checkCount(key string, n int) *problem {
	if n < 0 || n > maxCount {
		return problemf(key, "%d: %v", n, yamldoc.CountError(maxCount))
	}
	return nil
}

func checkSpeed(speed float64) *problem {
	if speed != 0 && !isSpeed(speed) {
		return problemf("speed", "%v: %v", speed, errSpeed)
	}
	return nil
}

func checkQueues(queues []model.Queue) *problem {
	seen := map[model.Queue]bool{}
	for i, q := range queues {
		if q == (model.Queue{}) {
			return problemf("queues", "a queue is empty; give it a partition, an account or a qos").atItem(i)
		}
		if seen[q] {
			return problemf("queues", "%s is listed twice; remove one", q).atItem(i)
		}
		seen[q] = true
		for _, name := range []string{q.Partition, q.Account, q.QOS} {
			if strings.ContainsAny(name, ", ") {
				return problemf("queues", "%q: want one name; list each queue by itself", name).atItem(i)
			}
			if p := checkLine("queues", name); p != nil {
				return p.atItem(i)
			}
		}
	}
	return nil
}

func checkOptionNames(key string, options []string) *problem {
	for i, option := range options {
		if !optionName.MatchString(option) {
			return problemf(key, "%q: want the long name of one option with no value, such as mem", option).atItem(i)
		}
	}
	return nil
}

func checkAddOptions(options []string) *problem {
	for i, option := range options {
		// sbatch would take anything else for the script, or for the end of its options.
		if !strings.HasPrefix(option, "-") || strings.Trim(option, "-") == "" {
			return problemf("add_options", "%q: want an option with its value in one item, such as --qos=normal", option).atItem(i)
		}
		if p := checkLine("add_options", option); p != nil {
			return p.atItem(i)
		}
	}
	return nil
}

// checkText refuses what neither YAML nor a process's arguments can carry.
func checkText(key, s string) *problem {
	if !utf8.ValidString(s) || strings.ContainsRune(s, 0) {
		return problemf(key, "%q: want UTF-8 text with no NUL in it", s)
	}
	return nil
}

func checkLine(key, s string) *problem {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return problemf(key, "%q: want one line with no control characters", s)
	}
	return checkText(key, s)
}
