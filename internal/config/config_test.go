package config

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

const example = `sites:
  - name: alpha
    kind: slurm              # local host slurm pbs
    ssh: alpha-login
    ssh_options: [-F, my/ssh_config]
    workdir: /scratch/me/berth
    env: {SLURM_CONF: /etc/slurm/alpha.conf}
    setup: module load gcc
    paths: {IMAGENET: /data/imagenet}
    poll: 2m
    max_idle: 00:10:00
    max_bids: 20
    queues:
      - {partition: batch, account: a1}
      - debug
    drop_options: [--mem, exclusive]
    add_options: [--qos=normal, -Cx86]
    plugin_options: [--container-image]
    reserve: false
  - name: desk
    kind: local
    cores: 2
`

func parse(t *testing.T, src string) Config {
	t.Helper()
	c, err := Parse("config.yaml", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestParse(t *testing.T) {
	want := []Site{{
		Name: "alpha", Kind: "slurm",
		SSH: "alpha-login", SSHOptions: []string{"-F", "my/ssh_config"},
		Workdir: "/scratch/me/berth",
		Env:     map[string]string{"SLURM_CONF": "/etc/slurm/alpha.conf"},
		Setup:   "module load gcc",
		Paths:   map[string]string{"IMAGENET": "/data/imagenet"},
		Poll:    2 * time.Minute, MaxIdle: 10 * time.Minute, MaxBids: 20,
		Queues:      []model.Queue{{Partition: "batch", Account: "a1"}, {Partition: "debug"}},
		DropOptions: []string{"mem", "exclusive"}, AddOptions: []string{"--qos=normal", "-Cx86"},
		PluginOptions: []string{"container-image"}, Reserve: new(false),
	}, {
		Name: "desk", Kind: "local", Cores: 2, Poll: time.Second, MaxIdle: 5 * time.Minute, MaxBids: 34,
	}}
	c := parse(t, example)
	equal(t, c.Sites, want)
	equal(t, parse(t, "\uFEFF"+strings.ReplaceAll(example, "\n", "\r\n")).Sites, want)
	equal(t, c.Sites[0].Model(), model.Site{
		Guarded: true, OpenTo: []string{model.LocalUser},
		Penalty: model.DefaultPenalty,
		Name:    "alpha", Kind: "slurm", Queues: want[0].Queues, Paths: want[0].Paths,
		Plugins: []string{"container-image"}, Poll: 2 * time.Minute, MaxIdle: 10 * time.Minute, MaxBids: 20,
	})

	desk, ok := c.Site("desk")
	equal(t, desk, want[1])
	equal(t, ok, true)
	_, ok = c.Site("beta")
	equal(t, ok, false)
}

func TestStrategy(t *testing.T) {
	want := model.DefaultStrategy()
	for _, src := range []string{"", example, "policy:\nrace:\nrank: {}"} {
		equal(t, parse(t, src).Strategy, want)
	}
	want.MaxBids, want.Weights.Backlog = 2, 0
	equal(t, parse(t, "race: {max_bids: 2}\nrank: {backlog: 0}").Strategy, want)
	equal(t, parse(t, "policy: Rank\nrace: {max_bids: 9, widen_after: 0s}\nrank: {cores: 0.5, free_cores: 2, backlog: 3, slowdown: 7}\n"+
		"slots: {policy: grs, confidence: 99%}\ngrs: {offset: 5m, cutoff: 0.5}").Strategy,
		model.Strategy{
			Policy: model.Rank, MaxBids: 9, Weights: model.Weights{Cores: 0.5, FreeCores: 2, Backlog: 3, Slowdown: 7},
			Timed: model.GRS, Confidence: 0.99, Offset: 5 * time.Minute, Cutoff: 0.5,
			Asking: model.BestFit, Hold: time.Minute, Penalty: model.DefaultPenalty,
		})
}

func TestSiteSurvivesJSON(t *testing.T) {
	want := slices.Concat(parse(t, example).Sites, parse(t, "").Sites)
	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got []Site
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	equal(t, got, want)
}

func TestNoSitesMeansThisMachine(t *testing.T) {
	cores := runtime.NumCPU()
	want := []Site{{Name: "local", Kind: "local", Implicit: true, Cores: cores, MaxBids: cores + 32, Poll: time.Second, MaxIdle: 5 * time.Minute}}
	for _, src := range []string{"", "\n", "# nothing yet\n", "---\n", "{}", "sites:", "sites: []", "sites: ~"} {
		equal(t, parse(t, src).Sites, want)
	}
	c, err := Load(filepath.Join(t.TempDir(), "missing.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, c.Sites, want)
}

func TestSSHImpliesSlurm(t *testing.T) {
	equal(t, parse(t, "sites:\n- name: a\n  ssh: -p 2222 me@host\n  setup:\n").Sites, []Site{
		{Name: "a", Kind: "slurm", SSH: "-p 2222 me@host", Poll: time.Minute, MaxIdle: 5 * time.Minute, MaxBids: 100},
	})
}

func TestScalarsKeepTheirText(t *testing.T) {
	s := parse(t, `sites:
  - name: 007
    kind: Slurm
    queues: [{account: 0123}]
    setup: |
      if true; then
      	echo "# a tab"
      fi
    env:
      A: 1.10
      B: 0x1F
      C: True
      D: 1_000
      E:
      F: null
      G: !!str 1e3
      H: "“kept”"
      I:	'a	b'	# tabs
      J:	c	# tabs
`).Sites[0]
	equal(t, s.Name, "007")
	equal(t, s.Queues, []model.Queue{{Account: "0123"}})
	equal(t, s.Setup, "if true; then\n\techo \"# a tab\"\nfi\n")
	equal(t, s.Env, map[string]string{
		"A": "1.10", "B": "0x1F", "C": "True", "D": "1_000", "E": "", "F": "null", "G": "1e3", "H": "“kept”", "I": "a\tb", "J": "c",
	})
}

func TestAnchorsAndMerges(t *testing.T) {
	c := parse(t, `x-slow: &slow {poll: 10m, max_bids: 5}
sites:
  - &alpha
    name: alpha
    ssh: a
    poll: 2m
    env: &env {A: "1", B: "2"}
    plugin_options: [x11, container]
  - name: beta
    <<: [*slow, *alpha]
    env: {<<: *env, B: "3"}
`)
	equal(t, c.Sites[1], Site{
		Name: "beta", Kind: "slurm", SSH: "a", Poll: 10 * time.Minute, MaxIdle: 5 * time.Minute, MaxBids: 5,
		Env: map[string]string{"A": "1", "B": "3"}, PluginOptions: []string{"x11", "container"},
	})
	equal(t, c.Plugins(), []string{"container", "x11"})
}

func TestMistakes(t *testing.T) {
	const site = "sites:\n  - name: a\n    kind: slurm\n    "
	for _, tt := range []struct{ src, want string }{
		{"site:\n  - name: a", `1: unknown key "site"; did you mean "sites"?`},
		{"Sites: []", `1: unknown key "Sites"; write it in lower case: "sites"`},
		{"defaults: &d {poll: 1m}", `1: unknown key "defaults"; want one of sites, links, policy, agreements, database, files, key_file, oidc, allow, limits, quotas, notify, smtp, race, rank, slots, grs, listen, url, tls_cert, tls_key, or "x-defaults"`},
		{"name: a", `1: unknown key "name"; it belongs to a site`},
		{"polcy: race", `1: unknown key "polcy"; did you mean "policy"?`},
		{"policies: [race]", `1: unknown key "policies"; did you mean "policy"?`},
		{"policy: fastest", `1: policy: "fastest": want one of isolated, random,`},
		{"policy: least_loaded", `1: policy: "least_loaded": did you mean "least-loaded"?`},
		{"policy: [race]", `1: policy: want one value, not a list`},
		{"race: 4", `1: race: want keys with their values, such as {max_bids: 4, widen_after: 10s}, not "4"`},
		{"race:\n  max_bids: 0", `2: max_bids: "0": want a whole number from 1 to 1000`},
		{"race:\n  widen_after: 10", `2: widen_after: "10": want a duration`},
		{"race:\n  widen-after: 1s", `2: unknown key "widen-after"; did you mean "widen_after"?`},
		{"race:\nwiden_after: 1s", `2: unknown key "widen_after"; it belongs under "race:"`},
		{"rank: {cores: -1}", `1: cores: "-1": want a number from 0 to 1000000`},
		{"rank: {backlog: NaN}", `1: backlog: "NaN": want a number`},
		{"rank: {cores: 0, free_cores: 0, backlog: 0, slowdown: 0}", `1: rank: every weight is 0`},
		{"- name: a", `1: want "sites:" at the top`},
		{"sites:\n  a: {kind: local}", `2: sites: want a list, with "- " before each item`},
		{"sites:\n  - alpha", `2: sites: want a site`},
		{"sites: []\n---\nsites: []", `3: a second document starts here`},
		{"sites:\n\t- name: a", `2: this line is indented with a tab`},
		{"sites:\n  - name: a\n\tkind: local", `3: this line is indented with a tab`},
		{"sites:\n  - name: a\n  \tkind: local", `3: this line is indented with a tab`},
		{"sites:\n  - name: a\n   kind: local", `3: not valid YAML`},
		{"sites:\n  - kind: local", `2: name: every site needs one`},
		{"sites:\n  - {name: .a, kind: local}", `2: name: ".a": want up to 64 letters`},
		{"sites:\n  - {name: a/b, kind: local}", `2: name: "a/b": want up to 64 letters`},
		{"sites:\n  - name: a", `2: kind: site a needs one`},
		{"sites:\n  - name: a\n    kind: tes", `2: url: a site of the kind tes needs its address`},
		{"sites:\n  - name: a\n    kind: slrum", `3: kind: unknown kind "slrum"; did you mean "slurm"?`},
		{"sites:\n  - name: a\n    kind: local\n    ssh: h", `4: ssh: a is a local site, and this is only for slurm, pbs,`},
		{"sites:\n  - name: a\n    kind: local\n    cores: 0", `4: cores: "0": want a whole number from 1`},
		{site + "cores: 4", `4: cores: a is a slurm site, and this is only for local, host, lease`},
		{site + "max-idle: 5m", `4: unknown key "max-idle"; did you mean "max_idle"?`},
		{site + "SSH: h", `4: unknown key "SSH"; write it in lower case: "ssh"`},
		{site + "flavour: x", `4: unknown key "flavour"; want one of name, kind, ssh,`},
		{site + "name: b", `4: name is set twice, first on line 2`},
		{site + "\n  - {name: a, kind: local}", `5: name: the site on line 2 is called a too`},
		{site + "ssh: “login”", `4: “login” starts with a curly quote`},
		{site + "setup: module\tload", `4: "module\tload" has a tab in it`},
		{site + "ssh: -oProxyCommand=x", `4: ssh: "-oProxyCommand=x": want the host last`},
		{site + "ssh: ssh login", `4: ssh: "ssh login": leave out the word ssh`},
		{site + "ssh: login -p 22", `4: ssh: "login -p 22": want one host, after any options`},
		{site + "ssh: [a]", `4: ssh: want text, not a list`},
		{site + "ssh_options: [-v]", `4: ssh_options: there is no ssh`},
		{site + "ssh_options: -F x", `4: ssh_options: want a list`},
		{site + "workdir: scratch", `4: workdir: "scratch": want a path that starts with / or ~/`},
		{site + "workdir: ~", `4: workdir: "~": want a path`},
		{site + "poll: 60", `4: poll: "60": want a duration such as 90s`},
		{site + "max_idle: 0s", `4: max_idle: "0s": want a duration above zero`},
		{site + "max_bids: [1]", `4: max_bids: want one value, not a list`},
		{site + "max_bids: 9999999", `4: max_bids: "9999999": want a whole number from 1 to 1000000`},
		{site + "env: [A=1]", `4: env: want names with their values`},
		{site + "env:\n      A: 1\n      2B: 2", `6: env: "2B" is no variable name`},
		{site + `env: {A: "\0"}`, `4: env: "\x00": want UTF-8 text with no NUL`},
		{site + "paths: {DATA: }", `4: paths: DATA has no path`},
		{site + "queues: batch", `4: queues: want a list`},
		{site + "queues: [{partiton: a}]", `4: unknown key "partiton"; did you mean "partition"?`},
		{site + "queues: [{}]", `4: queues: a queue is empty`},
		{site + "queues:\n    - a,b", `5: queues: "a,b": want one name`},
		{site + "queues:\n    - a\n    - partition: a", `6: queues: a is listed twice`},
		{site + "drop_options: [--mem=4G]", `4: drop_options: "--mem=4G": want the long name`},
		{site + "drop_options: [-C]", `4: drop_options: "-C": want the long name`},
		{site + "add_options: [--qos, normal]", `4: add_options: "normal": want an option with its value in one item`},
		{site + "env: *shared", `4: *shared has no &shared above it`},
		{site + "env: &e {A: *e}", `4: *e has no &e above it`},
		{site + "setup: !include x", `4: !include is a YAML tag`},
		{site + "env: " + strings.Repeat("[", 10_000), `4: values are nested too deeply`},
		{"sites: [" + strings.Repeat("a,", 30_000), `1: the file holds too many values`},
		{strings.Repeat("#", yamldoc.MaxSize+1), ` the file is over 1 MiB`},
	} {
		_, err := Parse("config.yaml", []byte(tt.src))
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.HasPrefix(err.Error(), "config.yaml:"+tt.want) {
			t.Errorf("%.80q:\n got %v\nwant config.yaml:%s", tt.src, err, tt.want)
		}
	}
}

func TestLoadRefusesWhatIsNoFileOfSettings(t *testing.T) {
	for path, want := range map[string]string{t.TempDir(): "is a directory", "/dev/zero": "over 1 MiB"} {
		_, err := Load(path)
		if e, ok := errors.AsType[*model.InvalidError](err); !ok || e.File != path || !strings.Contains(e.Msg, want) {
			t.Errorf("Load(%s) = %v, want %q", path, err, want)
		}
	}
}

func TestResolve(t *testing.T) {
	flags := Site{Name: "a", SSH: "h", DropOptions: []string{"--mem"}}
	want := Site{Name: "a", Kind: "slurm", SSH: "h", DropOptions: []string{"mem"}, Poll: time.Minute, MaxIdle: 5 * time.Minute, MaxBids: 100}
	for _, s := range []Site{flags, want} {
		got, err := s.Resolve()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, got, want)
	}
	equal(t, flags.DropOptions, []string{"--mem"})

	flags.Poll = -time.Second
	_, err := flags.Resolve()
	equal(t, err, model.Invalidf("poll: -1s: want a duration above zero, such as 60s or 5m"))
}
