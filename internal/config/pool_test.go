package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

const pooled = `agreements: {order: HRL, hold: 30s, penalty: 2.50}
sites:
  - name: lab
    hosts: [a, "-p 2222 me@b", {name: c, ssh: me@10.0.0.3, cores: 8, speed: 2, workdir: /big}, "ssh://me@d.example:22"]
    cores: 4
    speed: 1.5
    security: 2
    os: Linux
    price: 0.1
    penalty: 50%
    allowance: 500
  - name: alpha
    ssh: login
    price: {core_hour: 0.05, gpu_hour: 1.20}
    penalty: 0
    allowance: {core_hours: 0.5, gpu_hours: 0, since: 2027-01-01T01:00:00+01:00}
    queues: [batch, {partition: gpu, account: a1, price: {gpu_hour: 9007199254.740993}}, {partition: spare, price: 0}]
`

func TestAPoolIsASiteForEachMachine(t *testing.T) {
	c := parse(t, pooled+"links: [{between: [lab, lab.a, alpha], latency: 1ms}]\n")
	names := []string{"lab.a", "lab.b", "lab.c", "lab.d.example", "alpha"}
	for i, name := range names {
		equal(t, c.Sites[i].Name, name)
	}
	equal(t, c.Links[0].Sites, names)
	equal(t, c.Called("lab"), c.Sites[:4])
	equal(t, c.Called("lab.b"), c.Sites[1:2])
	equal(t, c.Sites[1].Model(), model.Site{
		Guarded: true, OpenTo: []string{model.LocalUser}, Name: "lab.b", Kind: KindHost, Group: "lab", Security: 2, OS: "linux", Speed: 1.5,
		Price: model.Price{CoreHour: model.One / 10}, Penalty: model.Penalty{Percent: 50 * model.One},
		Allowance: &model.Allowance{Cost: new(500 * model.One)}, Poll: 5 * time.Second, MaxIdle: 5 * time.Minute, MaxBids: 100,
	})
	own := c.Sites[1]
	equal(t, own.Cores, 4)
	own.Name, own.SSH, own.Cores, own.Speed, own.Workdir = "lab.c", "me@10.0.0.3", 8, 2, "/big"
	equal(t, c.Sites[2], own)
}

func TestTerms(t *testing.T) {
	c := parse(t, pooled)
	want := model.DefaultStrategy()
	want.Asking, want.Hold, want.Penalty = model.HRL, 30*time.Second, model.Penalty{Amount: 2_500_000}
	equal(t, c.Strategy, want)

	alpha := c.Sites[4].Model()
	equal(t, alpha.Price, model.Price{CoreHour: 50_000, GPUHour: 1_200_000})
	equal(t, alpha.Prices, map[string]model.Price{"gpu:a1": {GPUHour: 1<<53 + 1}, "spare": {}}) // no float64 holds that
	equal(t, alpha.Penalty, model.Penalty{})
	equal(t, alpha.Allowance, &model.Allowance{CoreMS: new(model.HourMS / 2), GPUMS: new(int64(0)), Since: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)})

	for _, s := range c.Sites {
		data, err := json.Marshal(s)
		must(t, err)
		var stored Site
		must(t, json.Unmarshal(data, &stored))
		if !reflect.DeepEqual(stored, s) {
			t.Errorf("%s comes back from JSON as %+v", s.Name, stored)
		}
	}
}

func TestMistakesInPoolsAndTerms(t *testing.T) {
	for src, want := range map[string]string{
		"kind: host":                          "2: ssh: the host site p needs one",
		"hosts: []":                           "3: hosts: want a list of one machine or more",
		"hosts: [a]\n  ssh: b":                "4: ssh: p has hosts too",
		"hosts: [a]\n  kind: slurm":           "3: hosts: only a host site has this",
		"hosts: [a]\n  queues: [q]":           "4: queues: p is a host site, and this is only for slurm",
		"hosts:\n  - a\n  - me@a":             "5: hosts: the site on line 4 is called p.a too; name this machine",
		"hosts:\n  - a\n  - a b":              `5: ssh: "a b": want one host`,
		`hosts: ["::1"]`:                      `3: hosts: "p.::1": want up to 64`,
		"hosts: [{name: a}]":                  "3: hosts: this machine has no ssh destination",
		"hosts: [{ssh: a, price: 1}]":         `3: unknown key "price"; want one of name, ssh, workdir, cores, speed`,
		"hosts: [a]\n- {name: p, ssh: h}":     "4: name: the site on line 2 is called p too",
		"ssh: h\n- {name: p, hosts: [a]}":     "4: name: the site on line 2 is called p too",
		"hosts: [a]\n- {name: p.a, ssh: h}":   "4: name: the site on line 3 is called p.a too",
		"price: -0.05":                        `3: price: "-0.05": it can't be negative`,
		"price: {gpu_hour: $1}":               `3: gpu_hour: "$1": want a number such as 12.50`,
		"queues: [{qos: q, price: -1}]":       `3: price: "-1": it can't be negative`,
		"penalty: -5%":                        `3: penalty: "-5%": it can't be negative`,
		"allowance: {since: 2027-01-01}":      "3: allowance: this limits nothing",
		"allowance: {cost: 1, since: May}":    `3: since: "May": want a date`,
		"allowance: {core_hours: 10h}":        `3: core_hours: "10h": want a number of hours`,
		"speed: 0":                            `3: speed: "0": want a number from 0.001 to 1000`,
		"speed: NaN":                          `3: speed: "NaN": want a number`,
		"security: -1":                        `3: security: "-1": want a whole number from 0`,
		"ssh: h\nagreements: {order: bestft}": `4: order: "bestft": did you mean "bestfit"?`,
	} {
		_, err := Parse("c", []byte("sites:\n- name: p\n  "+src+"\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "c:"+want) {
			t.Errorf("%q:\n got %v\nwant c:%s", src, err, want)
		}
	}
}

func TestEditsBesideAPool(t *testing.T) {
	path := fileWith(t, pooled)
	for _, err := range []error{AddSite(path, Site{Name: "lab", SSH: "h"}), AddSite(path, Site{Name: "lab.a", SSH: "h"}), RemoveSite(path, "lab.a")} {
		if err == nil || !strings.Contains(err.Error(), "already") && !strings.Contains(err.Error(), "one machine of the pool lab") {
			t.Errorf("got %v, want a refusal that says why", err)
		}
	}
	equal(t, contents(t, path), pooled)

	// What is added is written out, so this checks how each of the terms is written.
	alpha := parse(t, pooled).Sites[4]
	box := Site{Name: "box", Kind: KindHost, SSH: "me@box", Cores: 8, Speed: 0.5, Penalty: &model.Penalty{Percent: model.One}}
	must(t, RemoveSite(path, "alpha"))
	must(t, AddSite(path, alpha))
	must(t, AddSite(path, box))
	must(t, RemoveSite(path, "lab"))
	equal(t, parse(t, contents(t, path)).Sites, []Site{alpha, box.withDefaults()})
}
