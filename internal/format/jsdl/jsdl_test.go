package jsdl

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/format/xmldoc"
)

func resources(t *testing.T, src string) (Job, error) {
	t.Helper()
	root, err := xmldoc.Read("f", []byte("<JobDescription><Resources>\n"+src+"</Resources></JobDescription>"))
	if err != nil {
		t.Fatal(err)
	}
	return Read(root)
}

func TestResources(t *testing.T) {
	const cpus, each, nodes = "TotalCPUCount>", "IndividualCPUCount>", "TotalResourceCount>"
	in := func(name, content string) string { return "<" + name + content + "</" + name }
	for src, want := range map[string]Job{
		in(cpus, " 4 "):                  {Cores: 4},
		in(cpus, "<exact> 4.0 </exact>"): {Cores: 4},
		in(cpus, "<Exact>8</Exact><Range><LowerBound exclusiveBound='true'>2</LowerBound><UpperBound>4</UpperBound></Range>"): {Cores: 3},
		in(cpus, "<UpperBoundedRange>6</UpperBoundedRange>"):                                                                  {Cores: 6},
		in(cpus, "<LowerBoundedRange>0</LowerBoundedRange>"):                                                                  {},
		in(each, "4"):                                      {Nodes: 1, Cores: 4},
		in(each, "4") + in(cpus, "8"):                      {Nodes: 2, Cores: 8},
		in(each, "4") + in(nodes, "3"):                     {Nodes: 3, Cores: 12},
		in(nodes, "2") + in("TotalPhysicalMemory>", "1e9"): {Nodes: 2, Memory: 5e8},
	} {
		got, err := resources(t, src)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", src, err, diff)
		}
	}
	for src, want := range map[string]string{
		in(cpus, "1.5"):                `f:2: TotalCPUCount "1.5": want a whole number of cores`,
		in(cpus, "NaN"):                `f:2: TotalCPUCount "NaN": want a whole number of cores`,
		in(cpus, "<Exact>0</Exact>"):   `f:2: Exact "0": want a whole number of cores`,
		in(cpus, "<Many/>"):            "f:2: TotalCPUCount: want a number in it",
		in(cpus, "5") + in(nodes, "2"): "f:2: TotalCPUCount 5 can't be shared evenly by 2 nodes",
		in(cpus, "5") + in(each, "2"):  "f:2: TotalCPUCount 5 is not 2 nodes of 2 cores",
	} {
		if _, err := resources(t, src); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", src, err, want)
		}
	}
}
