package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileWith(t *testing.T, src string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(path, []byte(src), 0o600))
	return path
}

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func mode(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info.Mode()
}

func TestAddSiteCreatesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "berth", "config.yaml")
	must(t, AddSite(path, Site{
		Name: "alpha", SSH: "-p 2222 me@host", SSHOptions: []string{"-F", "my/ssh_config"}, Workdir: "~/berth",
		Env: map[string]string{"B": "1.10", "A": "no"}, Setup: "module load gcc\necho 'a: b' # c\n", Paths: map[string]string{},
		Poll: 1500 * time.Millisecond, MaxIdle: 90 * time.Second, Queues: []model.Queue{{Partition: "batch", Account: "a1"}},
	}))
	equal(t, contents(t, path), `sites:
  - name: alpha
    ssh: -p 2222 me@host
    ssh_options: [-F, my/ssh_config]
    workdir: ~/berth
    env: {A: "no", B: "1.10"}
    setup: "module load gcc\necho 'a: b' # c\n"
    poll: 1500ms
    max_idle: 1m30s
    queues: [{partition: batch, account: a1}]
`)
	equal(t, mode(t, path), 0o600)
}

func TestAddSiteKeepsTheLayout(t *testing.T) {
	for name, tt := range map[string]struct{ before, after string }{
		"comments": {
			"# mine\nsites:\n    - name: a   # first\n      ssh: a\n      # poll: 1m\n\n# the end\nx-y: 1",
			"# mine\nsites:\n    - name: a   # first\n      ssh: a\n      # poll: 1m\n    - name: new\n      ssh: h\n\n# the end\nx-y: 1\n"},
		"no indent": {
			"sites:\n- name: a\n  ssh: a\n  setup: |\n    x\n\n    # y\n",
			"sites:\n- name: a\n  ssh: a\n  setup: |\n    x\n\n    # y\n- name: new\n  ssh: h\n"},
		"only comments": {"# mine", "# mine\nsites:\n  - name: new\n    ssh: h\n"},
		"no value":      {"sites: # none\n", "sites: # none\n  - name: new\n    ssh: h\n"},
		"empty list":    {"sites: [] # none\n", "sites: # none\n  - name: new\n    ssh: h\n"},
		"windows":       {"\uFEFFsites:\r\n", "\uFEFFsites:\r\n  - name: new\r\n    ssh: h\r\n"},
		"brackets":      {"sites: [{name: a, ssh: \"é}\"}] # ]\n", "sites: [{name: a, ssh: \"é}\"}, {name: new, ssh: h}] # ]\n"},
		"last comma":    {"sites: [{name: a, ssh: a},]", "sites: [{name: a, ssh: a}, {name: new, ssh: h}]\n"},
		"empty JSON":    {"{}", "{sites: [{name: new, ssh: h}]}\n"},
		"JSON": {
			"{\"sites\": [\n  {\"name\": \"a\", \"ssh\": \"a\"}\n]}\n",
			"{\"sites\": [\n  {\"name\": \"a\", \"ssh\": \"a\"}, {name: new, ssh: h}\n]}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, tt.before)
			must(t, AddSite(path, Site{Name: "new", SSH: "h"}))
			equal(t, contents(t, path), tt.after)
		})
	}
}

func TestRemoveSiteKeepsTheLayout(t *testing.T) {
	for name, tt := range map[string]struct{ before, after string }{
		"middle": {
			"sites:\n  - {name: a, ssh: a}\n\n  - name: old # going\n# stray\n    ssh: h\n\n  # about b\n  - {name: b, ssh: b}\n",
			"sites:\n  - {name: a, ssh: a}\n\n  # about b\n  - {name: b, ssh: b}\n"},
		"only":              {"# mine\nsites:\n- name: old\n  ssh: h\n# the end\n", "# mine\nsites:\n# the end\n"},
		"first in brackets": {"sites: [{name: old, ssh: h}, {name: a, ssh: a}]", "sites: [{name: a, ssh: a}]\n"},
		"last in brackets":  {"sites: [{name: a, ssh: a}, {name: old, ssh: h, env: {A: b}}]", "sites: [{name: a, ssh: a}]\n"},
		"line in brackets":  {"sites: [\n  {name: old, ssh: h},\n  {name: a, ssh: a}\n]\n", "sites: [\n  {name: a, ssh: a}\n]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, tt.before)
			must(t, RemoveSite(path, "old"))
			equal(t, contents(t, path), tt.after)
		})
	}
}

func TestEditsKeepTheStrategy(t *testing.T) {
	const strategy, site = "policy: rank # mine\nrace:\n  max_bids: 2\n", "  - name: new\n    ssh: h\n"
	for _, tt := range []struct{ before, added, removed string }{
		{strategy, strategy + "sites:\n" + site, strategy + "sites:\n"},
		{"sites: []\n" + strategy, "sites:\n" + site + strategy, "sites:\n" + strategy},
		{"{policy: rank}\n", "{policy: rank, sites: [{name: new, ssh: h}]}\n", "{policy: rank, sites: []}\n"},
	} {
		path := fileWith(t, tt.before)
		must(t, AddSite(path, Site{Name: "new", SSH: "h"}))
		equal(t, contents(t, path), tt.added)
		must(t, RemoveSite(path, "new"))
		equal(t, contents(t, path), tt.removed)
	}
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	const anchored = "sites:\n  - &a {name: a, ssh: a}\n  - {<<: *a, name: b}\n"
	add := func(s Site) func(string) error { return func(path string) error { return AddSite(path, s) } }
	remove := func(name string) func(string) error { return func(path string) error { return RemoveSite(path, name) } }
	for _, tt := range []struct {
		src  string
		edit func(path string) error
		want string
	}{
		{anchored, add(Site{Name: "b", SSH: "h"}), "there is a site called b already"},
		{anchored, add(Site{Name: "c"}), "kind: site c needs one"},
		{anchored, remove("a"), "which may use its anchors"},
		{"x-n: &n 1\nsites:\n  - {name: a, ssh: a, max_bids: &n 2}\nrace: {max_bids: *n}\n", remove("a"), "which may use its anchors"},
		{anchored, remove("c"), "config.yaml lists a, b"},
		{"sights: []\n", add(Site{Name: "c", SSH: "h"}), `config.yaml:1: unknown key "sights"`},
		{"x-a: 1\n...\n", add(Site{Name: "c", SSH: "h"}), "add it in an editor"},
	} {
		path := fileWith(t, tt.src)
		if err := tt.edit(path); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
		equal(t, contents(t, path), tt.src)
	}
}

func TestRemoveUnknownSite(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "config.yaml")
	for _, path := range []string{missing, fileWith(t, ""), fileWith(t, example)} {
		if err := RemoveSite(path, "local"); !errors.Is(err, model.ErrNotFound) {
			t.Errorf("got %v, want ErrNotFound", err)
		}
	}
	if _, err := os.Stat(missing); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file was created: %v", err)
	}
}

func TestEditsFollowASymlink(t *testing.T) {
	target, link := fileWith(t, ""), filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.Chmod(target, 0o640))
	must(t, os.Symlink(target, link))
	must(t, AddSite(link, Site{Name: "a", Kind: "local"}))
	equal(t, contents(t, target), "sites:\n  - name: a\n    kind: local\n")
	equal(t, mode(t, target), 0o640)
	equal(t, mode(t, link).Type(), fs.ModeSymlink)
}

func TestConcurrentEditsAllTakeEffect(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.yaml")
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			if err := AddSite(path, Site{Name: fmt.Sprint("s", i), SSH: "h"}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	c, err := Load(path)
	must(t, err)
	equal(t, len(c.Sites), 20)
	files, err := os.ReadDir(dir)
	must(t, err)
	equal(t, len(files), 1)
}
