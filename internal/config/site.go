package config

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/container"
	"github.com/berth/berth/internal/model"
)

// The kinds of site that this version supports.
const (
	KindLocal = "local"
	KindSlurm = "slurm"
	KindHost  = "host" // a machine over ssh, which Berth schedules itself

	KindPBS        = "pbs"
	KindGridEngine = "gridengine"
	KindHTCondor   = "htcondor"
	KindKubernetes = "kubernetes"
	KindBerth      = "berth" // another broker
	KindTES        = "tes"
	KindLease      = "lease" // machines that the user's own commands rent, one for each bid
)

// BatchKinds are the kinds whose scheduler is driven through its own commands, here or over ssh.
var BatchKinds = []string{KindSlurm, KindPBS, KindGridEngine, KindHTCondor}

// Site is the settings of one site. Until it is resolved, a zero field is one that was not stated.
type Site struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Group is the name of the pool that lists this machine. The file does not state it.
	Group string `json:"group,omitzero"`

	// SSH is the destination as ssh takes it, perhaps after some options: "-p 2222 me@host".
	// When it is empty, the scheduler's commands run on this machine.
	SSH        string   `json:"ssh,omitzero"`
	SSHOptions []string `json:"ssh_options,omitempty"`
	// OpenTo is the users, or "*", who may act as the broker's own login there. The socket's owner always may.
	OpenTo []string `json:"open_to,omitempty"`

	// Workdir is absolute, or starts with "~/". When it is empty, the caller picks one.
	Workdir string            `json:"workdir,omitzero"`
	Env     map[string]string `json:"env,omitempty"`   // for the scheduler's commands
	Setup   string            `json:"setup,omitzero"`  // shell text that runs before each job
	Paths   map[string]string `json:"paths,omitempty"` // for --needs
	// Container is the runtime for --image, or "none". When it is empty, a node uses whichever it has.
	Container string `json:"container,omitzero"`

	Capabilities []string            `json:"capabilities,omitempty"` // in lower case
	Attributes   []model.Declaration `json:"attributes,omitempty"`   // of its nodes, for vgDL

	Poll    time.Duration `json:"poll,omitzero"`     // the least time between two listings
	MaxIdle time.Duration `json:"max_idle,omitzero"` // how long a pilot stays with nothing to do
	MaxBids int           `json:"max_bids,omitzero"` // the most bids that are live at once

	Queues []model.Queue `json:"queues,omitempty"` // empty for the site's default queue
	Cores  int           `json:"cores,omitzero"`   // of a local site, or of a host, where 0 is all that it has

	// Acquire and Release are shell commands that run here, and Expire one that runs on a leased machine
	// that has been forgotten. Startup is how long such a machine takes to come up, with its Cores and GPUs.
	Acquire string        `json:"acquire,omitzero"`
	Release string        `json:"release,omitzero"`
	Expire  string        `json:"expire,omitzero"`
	Startup time.Duration `json:"startup,omitzero"`
	GPUs    int           `json:"gpus,omitzero"`

	// Kubeconfig and Pod are files, the second with the base of every bid's pod. Image is for jobs that name none.
	Kubeconfig string `json:"kubeconfig,omitzero"`
	Context    string `json:"context,omitzero"`
	Image      string `json:"image,omitzero"`
	Pod        string `json:"pod,omitzero"`

	// URL is that of a peer or of a TES service, TokenFile has the broker's bearer token for it, and Pin is its key.
	URL       string `json:"url,omitzero"`
	TokenFile string `json:"token_file,omitzero"`
	Pin       string `json:"pin,omitzero"`
	// Storage is the URL of a folder that both the broker and a TES service can use.
	Storage string `json:"storage,omitzero"`

	Security int     `json:"security,omitzero"`
	OS       string  `json:"os,omitzero"`    // in lower case; empty to go by what the site describes
	Speed    float64 `json:"speed,omitzero"` // 0 counts as 1

	Price     model.Price            `json:"price,omitzero"`
	Prices    map[string]model.Price `json:"prices,omitempty"`   // of the queues that have their own, by Queue.String
	Penalty   *model.Penalty         `json:"penalty,omitzero"`   // nil for the default
	Allowance *model.Allowance       `json:"allowance,omitzero"` // which the machines of a pool share

	DropOptions   []string `json:"drop_options,omitempty"`   // long options that sbatch must not get here, without dashes
	AddOptions    []string `json:"add_options,omitempty"`    // arguments that sbatch gets for every bid
	PluginOptions []string `json:"plugin_options,omitempty"` // long options that the site's plugins add, without dashes

	// Reserve, if it is stated and false, forbids making reservations where the user could.
	Reserve *bool `json:"reserve,omitzero"`

	// Shared, if it is stated and false, says that the compute nodes do not see the workdir. Their pilots
	// then keep their files under NodeWorkdir.
	Shared      *bool  `json:"shared,omitzero"`
	NodeWorkdir string `json:"node_workdir,omitzero"`

	// Seat is set for one user's own account there, and Identity is how that is logged in to. No file states them.
	Seat     model.Seat `json:"-"`
	Identity *Identity  `json:"-"`

	// Implicit is set for the site that stands in when none is configured.
	Implicit bool `json:"implicit,omitzero"`
}

// Resolve validates the site and returns it with its defaults filled in. The sites of a [Config]
// are resolved already, and resolving one again changes nothing.
func (s Site) Resolve() (Site, error) {
	resolved, p := s.resolve()
	if p != nil {
		return Site{}, model.Invalidf("%s", p.msg)
	}
	return resolved, nil
}

// Environ returns Env as K=V, sorted.
func (s Site) Environ() []string {
	var env []string
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// Model returns what the broker needs to know of a resolved site.
func (s Site) Model() model.Site {
	return model.Site{
		Name:         s.Name,
		Kind:         s.Kind,
		Group:        s.Group,
		Seat:         s.Seat,
		Guarded:      true,
		OpenTo:       append([]string{model.LocalUser}, s.OpenTo...),
		Queues:       s.Queues,
		Paths:        s.Paths,
		NoImages:     s.Container == string(container.None),
		Plugins:      s.PluginOptions,
		Attributes:   s.Attributes,
		Capabilities: s.Capabilities,
		Delegate:     s.Delegate(),
		Security:     s.Security,
		OS:           s.OS,
		Speed:        s.Speed,
		Price:        s.Price,
		Prices:       s.Prices,
		Penalty:      *cmp.Or(s.Penalty, &model.DefaultPenalty),
		Allowance:    s.Allowance,
		Tethered:     s.Tethered(),
		Poll:         s.Poll,
		MaxIdle:      s.MaxIdle,
		MaxBids:      s.MaxBids,
	}
}

// Tethered reports whether the site's pilots share no folder with the broker's relay.
func (s Site) Tethered() bool { return s.Kind == KindKubernetes || s.Shared != nil && !*s.Shared }

// Delegate reports whether the site is handed whole jobs, and runs no pilot.
func (s Site) Delegate() bool { return s.Kind == KindBerth || s.Kind == KindTES }

// Called reports whether a name is the site's, or its pool's.
func (s Site) Called(name string) bool { return name == s.Name || name == s.Group && name != "" }

func (s Site) resolve() (Site, *problem) {
	s.SSH = strings.TrimSpace(s.SSH)
	s.Kind = strings.ToLower(s.Kind)
	s.OS = strings.ToLower(strings.TrimSpace(s.OS))
	if s.Kind == "" && s.SSH != "" {
		s.Kind = KindSlurm
	}
	if p := s.check(); p != nil {
		return Site{}, p
	}
	s.Capabilities = model.Capabilities(s.Capabilities...)
	s.DropOptions = withoutDashes(s.DropOptions)
	s.PluginOptions = withoutDashes(s.PluginOptions)
	return s.withDefaults(), nil
}

func (s Site) withDefaults() Site {
	if s.Kind == KindLocal {
		// Nobody else's scheduler bears the load here.
		s.Cores = cmp.Or(s.Cores, runtime.NumCPU())
		s.Poll = cmp.Or(s.Poll, time.Second)
		s.MaxBids = cmp.Or(s.MaxBids, s.Cores+32)
	}
	if s.Kind == KindHost {
		s.Poll = cmp.Or(s.Poll, 5*time.Second)
	}
	if s.Delegate() {
		s.Poll = cmp.Or(s.Poll, 10*time.Second)
	}
	if s.Kind == KindKubernetes {
		s.Poll = cmp.Or(s.Poll, 30*time.Second)
	}
	if s.Kind == KindLease {
		s.Poll, s.Startup, s.MaxBids = cmp.Or(s.Poll, 5*time.Second), cmp.Or(s.Startup, 2*time.Minute), cmp.Or(s.MaxBids, 4)
	}
	s.Poll = cmp.Or(s.Poll, time.Minute)
	s.MaxIdle = cmp.Or(s.MaxIdle, 5*time.Minute)
	s.MaxBids = cmp.Or(s.MaxBids, 100)
	return s
}

func withoutDashes(options []string) []string {
	var names []string
	for _, option := range options {
		names = append(names, strings.TrimLeft(option, "-"))
	}
	return names
}
