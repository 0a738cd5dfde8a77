package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

const linked = `links:
  - {between: [alpha, beta], bandwidth: 1.25 GB/s, latency: 0.2ms}
sites:
  - name: alpha
    kind: slurm
    attributes: {Processor: Itanium 2, Software: [gromacs, wrf]}
  - name: beta
    kind: slurm
    attributes:
      - Clock: 2.2GHz
      - {partition: gpu, nodes: "g[08-10]", Clock: 2600}
`

func TestAttributesAndLinks(t *testing.T) {
	c := parse(t, linked)
	equal(t, c.Links, []model.Link{{Sites: []string{"alpha", "beta"}, Bandwidth: 1e10, Latency: 200 * time.Microsecond}})
	equal(t, c.Sites[0].Model().Attributes, []model.Declaration{
		{Values: map[string][]string{"Processor": {"Itanium 2"}, "Software": {"gromacs", "wrf"}}},
	})
	want := []model.Declaration{
		{Values: map[string][]string{"Clock": {"2.2GHz"}}},
		{Partitions: []string{"gpu"}, Nodes: []string{"g08", "g09", "g10"}, Values: map[string][]string{"Clock": {"2600"}}},
	}
	equal(t, c.Sites[1].Attributes, want)
	equal(t, parse(t, "sites: ["+flowMapping(encodeFields(c.Sites[1].fields()))+"]").Sites[0].Attributes, want)

	for text, want := range map[string]float64{"10Gbit/s": 1e10, "100 Mbps": 1e8, "1gbit": 1e9, "5Mb/s": 5e6, "5MB/s": 4e7} {
		if got, err := parseBandwidth(text); got != want || err != nil {
			t.Errorf("%s: %v, %v, want %v", text, got, err, want)
		}
	}
}

func TestMistakesInAttributesAndLinks(t *testing.T) {
	for _, c := range [][3]string{
		{"[alpha, beta]", "[alpha, bta]", `:2: between: there is no site "bta"; did you mean "beta"?`},
		{"[alpha, beta]", "[alpha]", ":2: between: a link needs two sites or more"},
		{"[alpha, beta]", "[alpha, alpha]", ":2: between: alpha is listed twice"},
		{"[alpha, beta]", "alpha", ":2: between: want a list of sites"},
		{"1.25 GB/s", "10G", "want a rate above zero with its unit"},
		{"0.2ms", "2", "want a time above zero with its unit"},
		{", bandwidth: 1.25 GB/s, latency: 0.2ms", "", ":2: links: this link says nothing"},
		{"Processor: Itanium 2", "Processor: ", ":6: attributes: Processor has no value"},
		{"Processor:", "software:", ":6: attributes: Software is there twice"},
		{"Processor:", "Cores:", ":6: attributes: Cores is always discovered"},
		{"Processor:", "Clock speed:", `:6: attributes: "Clock speed" is no name for one`},
		{"2.2GHz", "fast", ":10: attributes: Clock: "},
		{"Clock: 2.2GHz", "Opteron", ":10: attributes: want names with their values"},
		{"partition:", "partitons:", `:11: attributes: unknown key "partitons"; did you mean "partitions"?`},
		{"g[08-10]", "g[08-", ":11: attributes: nodes: "},
		{", Clock: 2600", "", ":11: attributes: this says which nodes, and nothing about them"},
	} {
		_, err := Parse("config.yaml", []byte(strings.Replace(linked, c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: %v, want %s", c[1], err, c[2])
		}
	}
}

func TestALinkedSiteIsNotRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(linked), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := RemoveSite(path, "beta"); err == nil || !strings.Contains(err.Error(), ":2: this link names beta") {
		t.Errorf("got %v", err)
	}
}
