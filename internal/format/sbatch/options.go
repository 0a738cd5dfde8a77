package sbatch

import (
	"slices"
	"strings"
)

// arity says whether an option takes a value.
type arity int

const (
	required arity = iota // after "=", glued to the short form, or as the next word
	optional              // only after "=", or glued to the short form
	none
)

// option is one option of sbatch. It passes through, unless the reader takes it or the table says
// otherwise.
type option struct {
	name  string
	short byte
	arg   arity
	check func(value string) error

	alias string // the option that this one is another name for
	rival string // the option that this one undoes
	newer bool   // added after Slurm 22.05

	notice string // what the user should know, though it passes through
	drop   string // why it is left out
	refuse string // why Berth cannot run a script that has it, and what to do

	plugin bool
}

const (
	ownOutput  = "Berth prints its own messages"
	ownChoice  = "Berth chooses the cluster; limit its choice with --site"
	noMeaning  = "it has no meaning in a script"
	ownAccount = "jobs run under your own account at each site: remove it"
	notCounted = "only Slurm sites honour it, and Berth does not count it when it chooses a queue"
)

// slurmOptions are those of sbatch 22.05 to 25.05, with the ones that its manual leaves out.
var slurmOptions = []option{
	{name: "account", short: 'A'},
	{name: "acctg-freq"},
	{name: "array", short: 'a'},
	{name: "batch"},
	{name: "bb"},
	{name: "bbf"},
	{name: "begin", short: 'b'},
	{name: "chdir", short: 'D'},
	{name: "cluster", alias: "clusters"},
	{name: "cluster-constraint", drop: ownChoice},
	{name: "clusters", short: 'M', drop: ownChoice},
	{name: "comment"},
	{name: "constraint", short: 'C'},
	{name: "container"},
	{name: "container-id", newer: true},
	{name: "context"},
	{name: "contiguous", arg: none},
	{name: "core-spec", short: 'S', check: checkWhole},
	{name: "cores-per-socket", check: parses(parseCount)},
	{name: "cpu-freq"},
	{name: "cpus-per-gpu", check: parses(parseCount)},
	{name: "cpus-per-task", short: 'c', check: parses(parseCount)},
	{name: "deadline"},
	{name: "delay-boot"},
	{name: "dependency", short: 'd', refuse: "a job of one cluster means nothing at another: name Berth's jobs, as in afterok:j17, or remove it and give --after j17"},
	{name: "distribution", short: 'm'},
	{name: "error", short: 'e'},
	{name: "exclude", short: 'x'},
	{name: "exclusive", arg: optional, rival: "oversubscribe", check: checkExclusive},
	{name: "export"},
	{name: "export-file"},
	{name: "extra", newer: true},
	{name: "extra-node-info", short: 'B'},
	{name: "get-user-env", arg: optional},
	{name: "gid", refuse: ownAccount},
	{name: "gpu-bind"},
	{name: "gpu-freq"},
	{name: "gpus", short: 'G', check: parses(parseGPUs)},
	{name: "gpus-per-node", check: parses(parseGPUs)},
	{name: "gpus-per-socket", check: parses(parseGPUs), notice: notCounted},
	{name: "gpus-per-task", check: parses(parseGPUs)},
	{name: "gres", check: parses(parseGres)},
	{name: "gres-flags"},
	{name: "help", short: 'h', arg: none, drop: noMeaning},
	{name: "hint", check: checkHint},
	{name: "hold", short: 'H', arg: none, refuse: "a held bid would never start: remove it, and submit the job when it should run"},
	{name: "ignore-pbs", arg: none},
	{name: "input", short: 'i'},
	{name: "job-name", short: 'J'},
	{name: "kill-on-invalid-dep"},
	{name: "licenses", short: 'L'},
	{name: "mail-type", check: checkMailType},
	{name: "mail-user"},
	{name: "mcs-label"},
	{name: "mem", check: parses(parseSize)},
	{name: "mem-bind"},
	{name: "mem-per-cpu", check: parses(parseSize)},
	{name: "mem-per-gpu", check: parses(parseSize)},
	{name: "mincpus", check: parses(parseCount)},
	{name: "network"},
	{name: "nice", arg: optional},
	{name: "no-kill", short: 'k', arg: optional},
	{name: "no-requeue", arg: none, rival: "requeue"},
	{name: "nodefile", short: 'F', refuse: "Berth does not read a file of nodes: name them with --nodelist"},
	{name: "nodelist", short: 'w'},
	{name: "nodes", short: 'N', check: parses(parseNodes)},
	{name: "ntasks", short: 'n', check: parses(parseCount)},
	{name: "ntasks-per-core", check: parses(parseCount)},
	{name: "ntasks-per-gpu", check: parses(parseCount)},
	{name: "ntasks-per-node", check: parses(parseCount)},
	{name: "ntasks-per-socket", check: parses(parseCount)},
	{name: "ntasks-per-tres", check: parses(parseCount)},
	{name: "oom-kill-step", arg: optional, newer: true},
	{name: "open-mode", check: parses(parseAppend)},
	{name: "output", short: 'o'},
	{name: "overcommit", short: 'O', arg: none},
	{name: "oversubscribe", short: 's', arg: none, rival: "exclusive"},
	{name: "parsable", arg: none, drop: ownOutput},
	{name: "partition", short: 'p'},
	{name: "power"},
	{name: "prefer"},
	{name: "priority"},
	{name: "profile"},
	{name: "propagate", arg: optional},
	{name: "qos", short: 'q'},
	{name: "quiet", short: 'Q', arg: none, drop: ownOutput},
	{name: "reboot", arg: none},
	{name: "requeue", arg: none, rival: "no-requeue"},
	{name: "reservation"},
	{name: "resv-ports", arg: optional, newer: true},
	{name: "segment", check: parses(parseCount), newer: true},
	{name: "signal", check: parses(parseWarning)},
	{name: "sockets-per-node", check: parses(parseCount)},
	{name: "spread-job", arg: none},
	{name: "stepmgr", arg: none, newer: true},
	{name: "switches"},
	{name: "tasks-per-node", alias: "ntasks-per-node"},
	{name: "test-only", arg: none, refuse: "it asks that the job not be run: remove it"},
	{name: "thread-spec", check: parses(parseCount)},
	{name: "threads-per-core", check: parses(parseCount)},
	{name: "time", short: 't', check: parses(ParseTime)},
	{name: "time-min", check: parses(ParseTime)},
	{name: "tmp", check: parses(parseSize)},
	{name: "tres-bind", newer: true},
	{name: "tres-per-task", newer: true, notice: notCounted},
	{name: "uid", refuse: ownAccount},
	{name: "usage", arg: none, drop: noMeaning},
	{name: "use-min-nodes", arg: none},
	{name: "verbose", short: 'v', arg: none, drop: ownOutput},
	{name: "version", short: 'V', arg: none, drop: noMeaning},
	{name: "wait", short: 'W', arg: none, drop: "Berth does the waiting itself"},
	{name: "wait-all-nodes", check: checkSwitch},
	{name: "wckey"},
	{name: "wrap", refuse: "it stands in for a script: remove it, and put its command in this one"},
}

// mistaken maps names that Slurm has retired, or that other schedulers use, to Slurm's own. They
// are too far from those for a guess by spelling.
var mistaken = map[string]string{
	"cores":    "cpus-per-task",
	"memory":   "mem",
	"name":     "job-name",
	"queue":    "partition",
	"share":    "oversubscribe",
	"walltime": "time",
	"workdir":  "chdir",
}

// withPlugins returns Slurm's options followed by those of the sites' plugins.
func withPlugins(plugins []string) []option {
	options := slices.Clip(slurmOptions)
	for _, name := range plugins {
		name = strings.TrimPrefix(name, "--")
		if !slices.ContainsFunc(options, func(o option) bool { return o.name == name }) {
			options = append(options, option{name: name, arg: optional, plugin: true})
		}
	}
	return options
}

// parses makes a check of a parser.
func parses[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}
