package vgdl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

// The two examples in figure 1 of the paper on resource slots and guided redundant submission, as printed.
const (
	twoSlots = `two-slots = 
    cluster1 = ClusterOf (nd1) [16] <12/12/2006@10:0:0, 1:0:0>  
                { nd1 = [Processor == “Itanium 2”] } HighBW  
    cluster2 = ClusterOf(nd2) [4] <12/12/2006@11:0:0, 0:30:0>  
                { nd2 = [Processor == “Opteron”] } 
`
	singleSlot = `single-slot = TightBagOf (clr) [2] <12/12/2006@10:0:0, 0:30:0>  
    { clr = ClusterOf (nd) [16]  { nd = [Processor == “Opteron”] } } 
`
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

func read(t *testing.T, src string) *Document {
	t.Helper()
	doc, err := Read("a.vgdl", []byte(src), berlin)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// outline writes a line for each slot.
func outline(doc *Document) (lines []string) {
	for _, s := range doc.Slots(model.Window{}, 0) {
		items := []string{fmt.Sprintf("%s %s %s", s.Name, s.Window.Latest.UTC().Format(time.DateTime), s.Duration)}
		for _, m := range s.Members {
			items = append(items, fmt.Sprintf("%s: %d-%d of %s %d-%d %s", m.Name, m.MinCopies, m.MaxCopies, m.Kind, m.Min, m.Max, m.Node))
		}
		lines = append(lines, strings.Join(items, "; "))
	}
	return lines
}

func TestSlots(t *testing.T) {
	for src, want := range map[string][]string{
		twoSlots + singleSlot: {
			`two-slots.1 2006-12-12 09:00:00 1h0m0s; cluster1: 1-1 of ClusterOf 16-16 [Processor == "Itanium 2"]`,
			`two-slots.2 2006-12-12 10:00:00 30m0s; cluster2: 1-1 of ClusterOf 4-4 [Processor == "Opteron"]`,
			`single-slot 2006-12-12 09:00:00 30m0s; clr: 2-2 of ClusterOf 16-16 [Processor == "Opteron"]`,
		},
		"# no time\nx = loosebagof(n)[8:16][rank=Nodes]{n=[]}; // done": {"x 0001-01-01 00:00:00 0s; x: 1-1 of LooseBagOf 8-16 []"},
		`x = (ClusterOf(a)[1]<1/2/2030@11:00, 1h>{a=[]} Close /* or */ ClusterOf(b)[2]<2030-01-02T10:00Z, 1:0:0>{b=[]})
		     Far ClusterOf(c)[3]<2030-10-27 02:30+01:00, 90m>[rank=1]{c=[]}`: {
			"x.1 2030-01-02 10:00:00 1h0m0s; a: 1-1 of ClusterOf 1-1 []; b: 1-1 of ClusterOf 2-2 []",
			"x.2 2030-10-27 01:30:00 1h30m0s; c: 1-1 of ClusterOf 3-3 []",
		},
		`x = LooseBagOf(p)[2:3]<1/2/2030@11:00, 1h>{p = a = ClusterOf(n)[1]{n=[]} LowBW b = ClusterOf(n)[1]<1/2/2030@11:00, 2h>{n=[]}}`: {
			"x.1 2030-01-02 10:00:00 1h0m0s; a: 2-3 of ClusterOf 1-1 []",
			"x.2 2030-01-02 10:00:00 2h0m0s; b: 2-3 of ClusterOf 1-1 []",
		},
	} {
		if diff := cmp.Diff(want, outline(read(t, src))); diff != "" {
			t.Errorf("%s\n%s", src, diff)
		}
	}
	if got := read(t, twoSlots).Definitions[0].Connectors; !cmp.Equal(got, []Connector{HighBW}) {
		t.Errorf("the connectors are %v", got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xFF, 0xFE}
	for _, u := range utf16.Encode([]rune(twoSlots)) {
		wide = append(wide, byte(u), byte(u>>8))
	}
	for name, src := range map[string]string{
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(twoSlots, "\n", "\r\n"),
		"UTF-16":          string(wide),
		"no-break spaces": strings.ReplaceAll(twoSlots, " ", "\u00a0"),
		"Windows-1252":    strings.NewReplacer("“", "\x93", "”", "\x94", " ", "\xa0").Replace(twoSlots),
		"a dash":          strings.ReplaceAll(twoSlots, "-", "\u2011"),
	} {
		if diff := cmp.Diff(outline(read(t, twoSlots)), outline(read(t, src))); diff != "" || !Is("request", []byte(src)) {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestConstraints(t *testing.T) {
	node := Node{"processor": {"Itanium2"}, "memory": {"65536"}, "cores": {"16"}, "clock": {"2.3GHz"}, "software": {"wrf", "gromacs"}, "cuda": {"11", "12"}}
	for constraint, want := range map[string]bool{
		`PROCESSOR == "itanium 2"`:                      true,
		`'Itanium' == Processor`:                        false,
		`Memory >= 64G && Memory <= 64 GB`:              true,
		`Memory > 65536 || Memory < 65536`:              false,
		`Memory / Cores ≥ 4096`:                         true,
		`Clock == 2300 && Cores - 2 * 3 - 1 == 9`:       true,
		`Software == "wrf" && Software == "gromacs"`:    true,
		`Software != "wrf"`:                             false,
		`CUDA == 11 && CUDA > 11`:                       true,
		`Cores == 16 || Cores == 1 && Cores == 2`:       true,
		`(Cores == 16 || Cores == 1) && Cores == 2`:     false,
		`!Cores == 16 || !(Cores > -1)`:                 false,
		`Disk > 0 || Disk <= 0 || Disk + 1 == Disk + 1`: false,
		`Disk != 0 && Disk != "ssd"`:                    true,
	} {
		if got := read(t, "x = ClusterOf(n)[1]{n=["+constraint+"]}").Definitions[0].Members[0].Node.Allows(node); got != want {
			t.Errorf("%s is %v", constraint, got)
		}
	}

	rank := read(t, "x = ClusterOf(n)[1][Rank = nodes * Clock - Cores]{n=[]}").Definitions[0].Members[0].Rank
	if got, known := rank.Of(node, 2); got != 4584 || !known {
		t.Errorf("the rank is %v, %v", got, known)
	}
	if _, known := rank.Of(Node{}, 2); known {
		t.Error("a node with no clock has a rank")
	}
}

const sound = "x =\n a = ClusterOf (n) [4] <1/2/2030@10:00, 1h>\n { n = [Cores > 1] }\n HighBW b = ClusterOf (m) [2] { m = [] }\n"

var mistakes = [][3]string{
	{sound, "// nothing", "a.vgdl: this file describes no machines"},
	{"x =\n a =", "", `:1: column 2: want a name and "=" to start a definition`},
	{"ClusterOf (n)", "ClustrOf (n)", `:2: column 6: "ClustrOf" is no aggregate; did you mean ClusterOf?`},
	{"(n)", "", `:2: column 17: want "(" and a name for its element`},
	{"[4]", "", `want "[" and a count`},
	{"[4]", "[0]", `:2: column 21: want a count from 1 to 10000000, not "0"`},
	{"[4]", "[99999999999999999999]", "want a count from 1"},
	{"[4]", "[4-8]", `want "]" after the count, as in [16] or [8:16], not "-"`},
	{"[4]", "[8:4]", "the range [8:4] is empty"},
	{"[4]", "[4] [rnk = Nodes]", `want "rank =", as in [rank = Clock], not "rnk"`},
	{"[4]", "[4] [rank = Clock > 1]", "a rank needs a number, not a comparison"},
	{"[4]", "[4] <1/2/2030@9:00, 1h>", "one rank and one time at most"},
	{", 1h>", ">", ":2: column 24: want a start, a comma and a duration"},
	{"1h>", "1h", "want a start, a comma and a duration"},
	{"1h>", "0:30>", `the duration "0:30": want a duration such as`},
	{"1h>", "0:0:0>", "is too short"},
	{"1/2/2030", "25/2/2030", "the month comes first: write 2/25/2030, or 2030-02-25"},
	{"1/2/2030", "2/30/2030", "February 2030 has no day 30"},
	{"1/2/2030", "1/2/30", "want all four of its digits"},
	{"10:00", "10:00 PM", "on the 24-hour clock"},
	{"10:00", "10:00+99:00", "no offset from UTC"},
	{"1/2/2030@10:00", "3/31/2030@2:30", "the clocks of Europe/Berlin skip 2030-03-31 02:30:00"},
	{"1/2/2030@10:00", "10/27/2030@2:30", "show 2030-10-27 02:30:00 twice"},
	{"{ n =", "{ nd =", `:3: column 4: want "n =", since that is what this aggregate calls its element, not "nd"`},
	{"Cores > 1", "Cores = 1", `:3: column 15: "=" is no operator here; did you mean "=="?`},
	{"Cores > 1", "Cores > 1 and Cores < 9", `did you mean "&&"?`},
	{"Cores > 1", "Cores", "want a comparison"},
	{"Cores > 1", "1 < Cores < 9", `join comparisons with "&&"`},
	{"Cores > 1", `Cores > "1"`, "needs a number, with no quotes"},
	{"Cores > 1", "Cores > 1x", `want a number such as 4096, 4G or 2.4GHz, or text in quotes, not "1x"`},
	{"Cores > 1", "Cores >", `want an attribute, a number or text in quotes, not "]"`},
	{"Cores > 1", "Processor == Opteron", `write "Opteron"`},
	{"Cores > 1", `"Processor" == "Opteron"`, "only an attribute, with no quotes"},
	{"Cores > 1", `Processor == "Opteron`, ":3: column 22: this text has no end"},
	{"Cores > 1", "Nodes > 1", "only a rank can use Nodes"},
	{"Cores > 1", strings.Repeat("(", 10_000), "nested too deeply"},
	{"x =", "x = " + strings.Repeat("(", 10_000), "nested too deeply"},
	{"HighBW", "HihgBW", `:4: column 2: "HihgBW" is no connector; did you mean HighBW?`},
	{"HighBW", "/* HighBW", "this comment has no end"},
	{"HighBW b", "x", ":4: column 2: the definition on line 1 is called x too"},
	{"b =", "a =", ":4: column 13: the aggregate on line 2 is called a too"},
	{"m = [] }", "m = []", `:4: column 39: want "}" to close the "{" of line 4, column 31, not the end of the file`},
	{"[2] { m = [] }", "[64] { m = ClusterOf (n) [1] { n = [] } }", "more than 64 aggregates of nodes"},
	{"x =", "x =\x00", "binary data"},
}

func TestMistakes(t *testing.T) {
	read(t, sound)
	for _, c := range mistakes {
		_, err := Read("a.vgdl", []byte(strings.Replace(sound, c[0], c[1], 1)), berlin)
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %.40q:\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

func TestIs(t *testing.T) {
	for src, want := range map[string]bool{
		twoSlots: true, singleSlot: true, "# mine\nx = (a = ClustrOf (n)": true, "ClusterOf(n)": true,
		"": false, "#!/bin/sh\n" + singleSlot: false, "#SBATCH -n 4\nsrun ./a": false, "x=$(date)": false,
		"x=(a b)": false, "main() { :; }": false, "A=b ./run": false, "A=b\nmain() { :; }": false, "(cd a; make)": false,
	} {
		if got := Is("job", []byte(src)); got != want {
			t.Errorf("%q: %v", src, got)
		}
	}
	if !Is("JOB.VGDL", nil) {
		t.Error("the name does not count")
	}
}

func FuzzRead(f *testing.F) {
	examples, _ := filepath.Glob("../../../examples/*.vgdl")
	for _, name := range examples {
		data, err := os.ReadFile(name)
		if _, readErr := Read(name, data, berlin); err != nil || readErr != nil {
			f.Fatal(err, readErr)
		}
		f.Add(data)
	}
	f.Add([]byte(twoSlots + singleSlot))
	for _, c := range mistakes {
		f.Add([]byte(strings.Replace(sound, c[0], c[1][:min(len(c[1]), 100)], 1)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		is := Is("a", data)
		doc, err := Read("a", data, berlin)
		if err != nil {
			if invalid, ok := errors.AsType[*model.InvalidError](err); !ok || invalid.File != "a" {
				t.Fatalf("%#v", err)
			}
			return
		}
		if src, _ := decode("a", data); !is && !strings.HasPrefix(src, "#!") {
			t.Error("it reads as vgDL, and is not taken for it")
		}
		for _, s := range doc.Slots(model.Window{}, 0) {
			for _, m := range s.Members {
				m.Node.Allows(Node{"cores": {"1"}})
				if m.Name == "" || m.Min < 1 || m.Max < m.Min || m.MaxCopies > MaxParts {
					t.Errorf("%+v", m)
				}
			}
		}
	})
}
