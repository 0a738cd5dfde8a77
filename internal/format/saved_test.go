package format_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/bpdl"
	"github.com/berth/berth/internal/format/jobfile"
	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/format/scenario"
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/model"
)

// A reader returns what a file means, as JSON. The file is named so that only its content tells its format.
type reader func(data []byte) (string, error)

func asJSON[T any](value T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(value)
	return string(text), err
}

func readConfig(data []byte) (string, error)   { return asJSON(config.Parse("f", data)) }
func readScenario(data []byte) (string, error) { return asJSON(scenario.Parse("f", data)) }
func readVGDL(data []byte) (string, error)     { return asJSON(vgdl.Read("f", data, time.UTC)) }
func readBPDL(data []byte) (string, error)     { return asJSON(bpdl.Read("f", data)) }

// readJob leaves out the text of the script, which keeps the bytes of its comments.
func readJob(data []byte) (string, error) {
	f, err := jobfile.Read("f", data, batch.Options{})
	if err == nil {
		f.Spec.Script.Text = nil
	}
	return asJSON(f, err)
}

func readOffer(data []byte) (string, error) {
	o, err := wsag.Read("f", data, time.UTC)
	if err == nil {
		o.Start.At = nil
	}
	return asJSON(o, err)
}

func readLog(data []byte) (string, error) {
	var log struct {
		*joblog.Reader
		Records []joblog.Record
	}
	var err error
	for log.Reader, err = joblog.NewReader("f", bytes.NewReader(data), nil); err == nil; {
		var r joblog.Record
		if r, err = log.Read(); err == nil {
			log.Records = append(log.Records, r)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return asJSON(log, err)
}

var samples = map[string]struct {
	read reader
	has  string // a part of what the clean file means
}{
	"config.yaml":   {readConfig, `"setup":"module load café"`},
	"scenario.yaml": {readScenario, `"Cores":1024`},
	"job.sbatch":    {readJob, `"Format":"slurm"`},
	"job.pbs":       {readJob, `"Format":"pbs"`},
	"job.sge":       {readJob, `"Format":"gridengine"`},
	"job.sub":       {readJob, `"Tasks":3`},
	"job.jsdl":      {readJob, `"Argv":["/bin/echo","café"]`},
	"task.json":     {readJob, `"Format":"tes"`},
	"slot.vgdl":     {readVGDL, `"Min":8,"Max":16`},
	"offer.xml":     {readOffer, `"2030-01-07T06:00:00Z"`},
	"site.bpdl":     {readBPDL, `"id":"café"`},
	"jobs.swf":      {readLog, `"Wait":300`},
	"jobs.sacct":    {readLog, `"Wait":180`},
}

// load returns the text of a sample, and what that means.
func load(t *testing.T, name string) (clean, want string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err == nil {
		want, err = samples[name].read(data)
	}
	if err != nil || !strings.Contains(want, samples[name].has) {
		t.Fatalf("%s gives %s, want %s in it: %v", name, want, samples[name].has, err)
	}
	return string(data), want
}

func replacing(old, with string) func(string) string { return strings.NewReplacer(old, with).Replace }

func encodedAs(e encoding.Encoding) func(string) string {
	return func(s string) string {
		s, _ = e.NewEncoder().String(s) // the samples have no character that it lacks
		return s
	}
}

func TestEveryWayOfSavingAFileGivesTheSame(t *testing.T) {
	crlf := replacing("\n", "\r\n")
	ways := map[string]func(string) string{
		"CRLF":              crlf,
		"CRLF twice":        replacing("\n", "\r\r\n"),
		"CR":                replacing("\n", "\r"),
		"no last newline":   strings.TrimSpace,
		"a byte-order mark": encodedAs(unicode.UTF8BOM),
		"UTF-16BE":          encodedAs(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16, no mark":   encodedAs(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"by PowerShell":     func(s string) string { return encodedAs(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))(crlf(s)) },
		"Windows-1252":      encodedAs(charmap.Windows1252),
	}
	for name, sample := range samples {
		clean, want := load(t, name)
		for way, save := range ways {
			if got, err := sample.read([]byte(save(clean))); got != want || err != nil {
				t.Errorf("%s, %s: got\n%s\nwant\n%s\n%v", name, way, got, want, err)
			}
		}
	}
}

func TestPastingGivesTheSameOrNamesTheCause(t *testing.T) {
	quoted := regexp.MustCompile(`"([^"]*)"`)
	ways := map[string]func(string) string{ // by the words that name them
		"tab":              replacing(" ", "\t"),
		"no-break space":   replacing(" ", "\u00a0"),
		"curly quote":      func(s string) string { return quoted.ReplaceAllString(s, "“$1”") },
		"typographic dash": replacing(" -", " –"),
	}
	plain := strings.NewReplacer(`\t`, " ", "\u00a0", " ").Replace // a text keeps the blanks that it was given
	for name, sample := range samples {
		clean, want := load(t, name)
		for cause, paste := range ways {
			if strings.HasSuffix(name, ".swf") && cause != "tab" { // programs write it, in ASCII
				continue
			}
			for _, data := range []string{paste(clean), encodedAs(charmap.Windows1252)(paste(clean))} {
				got, err := sample.read([]byte(data))
				e, refused := errors.AsType[*model.InvalidError](err)
				if named := refused && e.Line > 0 && strings.Contains(e.Msg, cause); !named && plain(got) != want {
					t.Errorf("%s, %s: got\n%s\nwant\n%s\n%v", name, cause, got, want, err)
				}
			}
		}
	}
}

func TestOtherLetterCase(t *testing.T) {
	for _, c := range []struct{ sample, word, says string }{ // with nothing to say, it means the same
		{"config.yaml", "slurm", ""},
		{"config.yaml", "false", ""},
		{"config.yaml", "max_bids", `write it in lower case`},
		{"scenario.yaml", "isolated", ""},
		{"job.sbatch", "4G", ""},
		{"job.sbatch", "#SBATCH", "a directive starts with exactly #SBATCH"},
		{"job.sbatch", "--time", "did you mean --time?"},
		{"job.pbs", "4gb", ""},
		{"job.pbs", "walltime", "did you mean walltime?"},
		{"job.pbs", "#PBS", "the word that starts a directive is in capitals"},
		{"job.sge", "yes", ""},
		{"job.sge", "-pe", "did you mean -pe?"},
		{"job.sub", "request_cpus", ""},
		{"job.sub", "queue", ""},
		{"job.jsdl", "?xml", ""},
		{"job.jsdl", "Executable", ""},
		{"job.jsdl", "true", ""},
		{"task.json", "cpu_cores", ""},
		{"task.json", "DIRECTORY", ""},
		{"slot.vgdl", "ClusterOf", ""},
		{"offer.xml", "Duration", ""},
		{"site.bpdl", "BrokerID", ""},
		{"jobs.swf", "MaxProcs", ""},
		{"jobs.sacct", "JobID", ""},
		{"jobs.sacct", "COMPLETED", ""},
	} {
		other := strings.ToUpper(c.word)
		if other == c.word {
			other = strings.ToLower(c.word)
		}
		clean, want := load(t, c.sample)
		got, err := samples[c.sample].read([]byte(strings.ReplaceAll(clean, c.word, other)))
		if !strings.Contains(clean, c.word) || c.says == "" && got != want || !strings.Contains(fmt.Sprint(got, err), c.says) {
			t.Errorf("%s with %s: got\n%s\nwant\n%s\n%v", c.sample, other, got, cmp.Or(c.says, want), err)
		}
	}
}
