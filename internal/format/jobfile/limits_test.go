package jobfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/format/batch"
)

// numbered returns a form filled in with each number below n.
func numbered(n int, form string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, form, i)
	}
	return b.String()
}

const (
	submit    = "executable = /a\n"
	executors = `{"executors": [{"image": "a", "command": ["a"]}]`
	loop      = `<Assignment><Parameter>//Executable</Parameter><LoopInteger start="1" end="10000"/></Assignment>`
)

func definition(application, after string) string {
	return "<JobDefinition><JobDescription><Application><Executable>a</Executable>" + application + "</Application></JobDescription>" + after + "</JobDefinition>"
}

func TestFilesPastALimitAreRefused(t *testing.T) {
	for want, source := range map[string]string{
		"job: the script is over Slurm's limit of 4M":                      strings.Repeat("#", int(batch.MaxSize)+1),
		"job: the task is too large: want at most 4M":                      executors + strings.Repeat(" ", int(batch.MaxSize)) + "}",
		"job:1: this is no JSON: invalid character '[' exceeded max depth": `{"a": ` + strings.Repeat("[", 10_001),
		"want at most 100 ranges that interleave":                          "#SBATCH -a " + numbered(20_000, "%d-99000000:20000,"),
		"job:2: the constraint is too long":                                "#SBATCH -n1\n#SBATCH -C " + strings.Repeat("(", 2001),
		"want at most 2000 bytes of features":                              "#PBS -l feature=a" + numbered(50_000, ":f%d"),
		"want at most 10000 chunks":                                        "#PBS -l select=1" + strings.Repeat("+1", 10_000),
		"job:1001: want at most 1000 different commands":                   submit + numbered(1000, "c%d = 1\n") + "queue",
		"job:3: the macros grow without end, or past 128K":                 submit + "a = $(a)" + strings.Repeat("x", 1000) + "\narguments = $(a)\nqueue",
		"job:3: the macros grow without end, or with the lists come to":    submit + "a = $(a)\narguments = " + strings.Repeat("x", 100_000) + "$(a)\nqueue",
		"or queue fewer jobs":                                              submit + "initialdir = " + strings.Repeat("d", 4000) + "$(Process)\ntransfer_input_files = /x\nqueue 10000000",
		"job:2: want at most 10000 items":                                  submit + "queue in (" + numbered(10_001, "%d ") + ")",
		"with its sweeps written out, this comes to over 64M":              definition("<Argument>"+strings.Repeat("a", 10_000)+"</Argument>", "<Sweep>"+loop+"</Sweep>"),
		"the sweeps change too many places: want at most 100":              definition("", "<Sweep>"+strings.Repeat(loop, 101)+"</Sweep>"),
	} {
		t.Run(want, func(t *testing.T) {
			if _, err := Read("job", []byte(source), batch.Options{}); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 500 {
				t.Errorf("%.60q gives %.600v", source, err)
			}
		})
	}
}

// Each of these would take minutes at a cost that grew with the square of its length.
func TestLongListsAreRead(t *testing.T) {
	const n = 100_000
	for name, c := range map[string]struct {
		source string
		count  func(*batch.File) int
	}{
		"glued options":       {"#PBS " + strings.Repeat("-p1 ", n), func(f *batch.File) int { return len(f.Spec.Script.Directives) }},
		"resources":           {"#$ -l r0=1" + numbered(n, ",r%d"), func(f *batch.File) int { return len(f.Spec.Script.Directives) }},
		"continued arguments": {submit + "arguments = " + strings.Repeat("a \\\n", n-1) + "a\nqueue", func(f *batch.File) int { return len(f.Program.Runs[0].Argv[1:]) }},
		"inputs":              {executors + `, "inputs": [` + numbered(n-1, `{"path": "/%d"},`) + `{"path": "/0"}]}`, func(f *batch.File) int { return len(f.Spec.Downloads) }},
	} {
		if got := c.count(mustRead(t, "job", c.source)); got != n {
			t.Errorf("%s: %d were read, want %d", name, got, n)
		}
	}
}

func TestTheLongestListOfItemsLeavesRoomForAnOrdinarySubmitFile(t *testing.T) {
	source := submit + numbered(30, "macro%d = some/folder\n") + `arguments = --in $(macro1)/$(item).dat --out $(macro2)/$(item).$(Process).out --seed $(Process)
output = logs/$(item).out
error = logs/$(item).err
request_cpus = 2
request_memory = 4 GB
requirements = (OpSys == "LINUX") && (Arch == "X86_64") && (HasSingularity == true)
queue in (` + numbered(10_000, "sample%d ") + ")"
	if f := mustRead(t, "job", source); f.Tasks != 10_000 {
		t.Errorf("got %d tasks", f.Tasks)
	}
}

func TestNoticesAreCounted(t *testing.T) {
	for _, source := range []string{strings.Repeat("#PBS -z\n", 149), definition(strings.Repeat("<Other/>\n", 150), "")} {
		notices := mustRead(t, "job", source).Notices
		if last := notices[len(notices)-1]; len(notices) != 101 || !strings.Contains(last, "and 50 more notices") {
			t.Errorf("%.20q gives %d notices, and last %q", source, len(notices), last)
		}
	}
}

func TestALargeArrayIsTranslatedByItsRanges(t *testing.T) {
	for _, c := range []struct{ ids, to, want string }{
		{"1-50000000,50000001-100000000", "pbs", "-J 1-100000000\n"},
		{"1,3-7:2,9", "gridengine", "-t 1-9:2\n"},
		{"1,3-7,9", "gridengine", "-t 1-7\n"},
		{"1-50000000,60000000", "jsdl", "job: a sweep lists each id of several ranges, and over 10000 is too long"},
	} {
		out, err := Translate("job", []byte("#SBATCH -a "+c.ids), c.to, batch.Options{})
		if got := fmt.Sprint(string(out.Text), err); !strings.Contains(got, c.want) {
			t.Errorf("%s for %s gives %q, want %q", c.ids, c.to, got, c.want)
		}
	}
}
