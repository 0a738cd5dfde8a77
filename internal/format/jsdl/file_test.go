package jsdl_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/jobfile"
	"github.com/berth/berth/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func validate(t *testing.T, name string, document []byte) {
	t.Helper()
	testbed.Require(t, "xmllint")
	cmd := exec.Command("xmllint", "--nonet", "--noout", "--schema", testbed.Corpus(t, "jsdl", "xsd", "all.xsd"), "-")
	cmd.Stdin = strings.NewReader(string(document))
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %s\n%s", name, said, document)
	}
}

func TestPublicDocuments(t *testing.T) {
	table, err := os.Open(testbed.Corpus(t, "jsdl", "expected.tsv"))
	must(t, err)
	defer table.Close()
	reader := csv.NewReader(table)
	reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = '\t', true, -1
	rows, err := reader.ReadAll()
	must(t, err)
	refused := map[string]string{"genesis2-ls-malformed.jsdl": ".jsdl:", "gridsam-invalid.jsdl": "no JobDescription", "grisu-generic.jsdl": `"XXX_`}
	for _, row := range rows[1:] {
		name, executable, arguments := row[0], row[2], row[3]
		data, err := os.ReadFile(testbed.Corpus(t, "jsdl", "docs", name))
		must(t, err)
		f, err := jobfile.Read(name, data, batch.Options{})
		if want, bad := refused[name]; bad || err != nil {
			if err == nil || !bad || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", name, err)
			}
			continue
		}
		if executable == "-" {
			if !strings.Contains(fmt.Sprint(f.Unrunnable), "no Executable") {
				t.Errorf("%s: got %v", name, f.Unrunnable)
			}
			continue
		}
		r := f.Spec.Request
		got := []string{f.Command[0], strconv.Itoa(len(f.Command) - 1), strconv.Itoa(r.TotalCores()), fmt.Sprint(r.Time.Seconds()), fmt.Sprint(r.Memory.Bytes)}
		want := []string{executable, arguments, row[4], row[5], row[6]}
		for i := 2; i < len(want); i++ {
			if want[i] = strings.TrimLeft(want[i], "<>="); want[i] == "-" {
				want[i] = got[i]
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPublicScriptsAsJSDL(t *testing.T) {
	scripts, _ := filepath.Glob(filepath.Join(testbed.Corpus(t, "scripts"), "*-*"))
	written := 0
	for i := 0; i < len(scripts); i += 2 {
		data, _ := os.ReadFile(scripts[i])
		if translation, err := jobfile.Translate(scripts[i], data, "jsdl", batch.Options{}); err == nil {
			validate(t, scripts[i], translation.Text)
			written++
		}
	}
	if written < 10 {
		t.Errorf("%d were written", written)
	}
}

func TestAnArrayIsWrittenAsASweep(t *testing.T) {
	script := "#!/bin/bash\n#SBATCH --array=2-6:2 --time=10 -c 4 --mem=1G -J 'a<b'\necho \"$SLURM_ARRAY_TASK_ID\" && true\n"
	translation, err := jobfile.Translate("a.sbatch", []byte(script), "jsdl", batch.Options{})
	must(t, err)
	f, err := jobfile.Read("a.jsdl", translation.Text, batch.Options{})
	must(t, err)
	if r, last := f.Spec.Request, f.Program.Runs[2]; f.Tasks != 3 || f.Spec.Name != "a<b" || r.TotalCores() != 4 || r.Time != 10*time.Minute ||
		last.Env[0] != "SLURM_ARRAY_TASK_ID=6" || last.Argv[2] != script {
		t.Errorf("got %+v from\n%s", f, translation.Text)
	}
	validate(t, "a.jsdl", translation.Text)
}

func document(description, after string) []byte {
	return []byte(`<JobDefinition><JobDescription><Application><POSIXApplication><Executable>echo</Executable><Argument>x-y</Argument><Argument>z</Argument>
</POSIXApplication></Application>` + description + "</JobDescription>" + after + "</JobDefinition>")
}

func assignment(match, function string) string {
	return "<Assignment><DocumentNode><Match>" + match + "</Match></DocumentNode>" + function + "</Assignment>"
}

func TestSweeps(t *testing.T) {
	first, third := "substring(//p:Argument[1], 1, 1)", "substring(/*//p:Argument[1], 3)"
	f, err := jobfile.Read("f", document("", "<Sweep>"+
		assignment(first, `<LoopInteger start="10" end="8" step="-1"><Exception>9</Exception></LoopInteger>`)+assignment(third, "<Values><Value>a</Value><Value>bb</Value></Values>")+
		"<Sweep>"+assignment("//Argument[2]", `<LoopDouble start="0.1" end="0.3" step="0.2"/>`)+"</Sweep></Sweep>"+
		"<Sweep>"+assignment("//Executable", "<Values><Value>true</Value></Values>")+"</Sweep>"), batch.Options{})
	must(t, err)
	var got []string
	for _, run := range f.Program.Runs {
		got = append(got, strings.Join(run.Argv, " "))
	}
	if diff := cmp.Diff([]string{"echo 10-a 0.1", "echo 10-a 0.3", "echo 8-bb 0.1", "echo 8-bb 0.3", "true x-y z"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMBSDL(t *testing.T) {
	f, err := jobfile.Read("f", document("", `<SDL_Type name="n"><Constraints><Middleware><DCIName>pbs</DCIName></Middleware><Middleware><DCIName>arc</DCIName></Middleware>
		<JobType>Mpi</JobType><Time><StartTime>2031-01-05</StartTime><Duration>600</Duration><TimeOut>7200</TimeOut></Time><Budget>12</Budget>
		<OtherConstraint><Name>require</Name><Value>cores &gt; 4</Value></OtherConstraint></Constraints>
		<QoS><Agreement><ConfidenceLevel>90</ConfidenceLevel></Agreement><FaultTorelanceMechanisms>Rescheduling</FaultTorelanceMechanisms>
		<EmailNotification>lab@example.org</EmailNotification><Priority>high</Priority></QoS><Policy><PolicyName>ScheduleByCpu</PolicyName></Policy></SDL_Type>`), batch.Options{Zone: time.UTC})
	must(t, err)
	want := batch.Stated{Require: "cores > 4", Prefer: "free_cores", Budget: "12", NotBefore: time.Date(2031, 1, 5, 0, 0, 0, 0, time.UTC), Within: 2 * time.Hour, Confidence: 0.9}
	if diff := cmp.Diff(want, f.Stated); diff != "" {
		t.Error(diff)
	}
	got := fmt.Sprint(f.Spec.Properties, f.Spec.Wishes, f.Spec.Retries, f.Spec.Request.Time, " ", f.Portable.MailTo, f.Notices)
	if got != "[job-type=mpi middleware=arc|pbs] [fault-tolerance=rescheduling policy=schedulebycpu] 3 10m0s lab@example.org[f:6: Priority is ignored: Berth does not act on it]" {
		t.Error(got)
	}
}

func TestRefusals(t *testing.T) {
	staging := func(name, uri string) []byte {
		return document("<DataStaging><FileName>"+name+"</FileName><Source><URI>"+uri+"</URI></Source></DataStaging>", "")
	}
	thousand := "<Sweep>" + assignment("//Argument[1]", `<LoopInteger start="1" end="1000"/>`)
	for want, data := range map[string][]byte{
		"f:2: FileName \"a/../../b\" leads out": staging("a/../../b", "https://example.org/b"),
		"is not in the job's folder":            staging("/etc/passwd", "https://example.org/b"),
		`is at "gsiftp"`:                        staging("a", "gsiftp://example.org/a"),
		"more than 10000 jobs":                  document("", strings.Repeat(thousand, 8)+strings.Repeat("</Sweep>", 8)),
		"comes to more than":                    document("", "<Sweep>"+assignment("//Argument[1]", `<LoopInteger start="1" end="99999999999999"/>`)+"</Sweep>"),
		"names 2 elements":                      document("", "<Sweep>"+assignment("//Argument", "<Values><Value/></Values>")+"</Sweep>"),
		"nested too deeply":                     document(strings.Repeat("<a>", 10000), ""),
		"no DTD":                                append([]byte(`<!DOCTYPE a [<!ENTITY b SYSTEM "b.txt">]>`), document("&b;", "")...),
		"at most":                               document(strings.Repeat("<a/>", 2<<20), ""),
	} {
		f, err := jobfile.Read("f", data, batch.Options{})
		if err == nil {
			err = f.Unrunnable
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
