package wsag

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/format/jsdl"
	"github.com/berth/berth/internal/model"
)

var (
	ten = time.Date(2036, 1, 1, 10, 0, 0, 0, time.UTC)

	agreement = Agreement{
		ID: "a17", Consumer: `<ann> & "co"`, Provider: "berth", State: model.AgreementActive, Confidence: 0.975, Price: 12_500_001, Penalty: model.One,
		Terms: model.Terms{Cores: 8, Length: 90 * time.Second, Window: model.Window{Earliest: ten, Latest: ten.Add(time.Hour)}},
		Job: jsdl.Job{
			Name: "</JobName> ]]> &amp; é", Command: []string{"sh", "-c", " echo '<a>' \r\n\t", ""}, Env: []string{"A= b=c"}, Chdir: "/tmp",
			Hosts: []string{"lab"}, Nodes: 2, Memory: 1 << 30, Exclusive: true, OS: "darwin", GPUs: 2, Security: 3,
		},
	}
	contract = Agreement{
		ID: "a17.1", Consumer: "berth", Provider: "lab.a", State: model.AgreementViolated, Job: jsdl.Job{OS: "plan9"},
		Terms: model.Terms{Cores: 4, Length: time.Hour, Window: model.Window{Earliest: ten, Latest: ten}},
	}
	template = Template{Sites: []string{"a", "b"}, Cores: 64, Nodes: 4, NodeCores: 16, Longest: 30 * time.Minute, Start: ten, Confidence: 0.95, Penalty: model.DefaultPenalty}
)

func read(t *testing.T, data []byte) *Offer {
	t.Helper()
	o, err := Read("f", data, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func corpus(t *testing.T, pattern string) []string {
	t.Helper()
	root := os.Getenv("BERTH_CORPUS")
	if root == "" {
		t.Skip("BERTH_CORPUS is not set")
	}
	files, _ := filepath.Glob(filepath.Join(root, "wsag", pattern))
	if len(files) == 0 {
		t.Skipf("the corpus has no wsag/%s", pattern)
	}
	return files
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for _, a := range []Agreement{agreement, contract} {
		o := read(t, a.Document())
		a.Job.Cores, a.Job.Time = a.Terms.Cores, a.Terms.Length
		equal(t, o.Job, a.Job)
		equal(t, []time.Time{o.Start.Value, o.End.Value}, []time.Time{ten, a.Terms.Finish()})
		equal(t, o.Confidence.Value, a.Confidence)
		equal(t, []model.Amount{o.Price.Value, o.Penalty.Value.Amount}, []model.Amount{a.Price, a.Penalty})
		equal(t, o.Notices, nil)
	}
	o := read(t, template.Document())
	equal(t, o.Job, jsdl.Job{Cores: 1, Time: 30 * time.Minute})
	equal(t, o.Penalty.Value, model.DefaultPenalty)
	equal(t, o.Notices, nil)
}

func TestWhatIsWrittenIsValid(t *testing.T) {
	schema := corpus(t, "xsd/all.xsd")[0]
	if _, err := exec.LookPath("xmllint"); err != nil && os.Getenv("BERTH_TESTBED") != "required" {
		t.Skip("there is no xmllint")
	}
	validate := func(document []byte) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), "xmllint", "--nonet", "--noout", "--schema", schema, "-")
		cmd.Stdin = bytes.NewReader(document)
		return cmd.CombinedOutput()
	}
	example, _ := os.ReadFile("../../../examples/offer.xml")
	unprintable := agreement
	unprintable.Job.Name = "\x1b\xff"
	for _, document := range [][]byte{agreement.Document(), contract.Document(), unprintable.Document(), template.Document(), Template{Start: ten}.Document(), example} {
		if out, err := validate(document); err != nil {
			t.Errorf("%v: %s\n%s", err, out, document)
		}
	}
	if _, err := validate(bytes.ReplaceAll(agreement.Document(), []byte("TotalCPUCount"), []byte("CPUs"))); err == nil {
		t.Error("the schema lets a wrong element pass")
	}
}

func TestPublicDocuments(t *testing.T) {
	for _, file := range corpus(t, "docs/*.xml") {
		data, _ := os.ReadFile(file)
		want := "describes no compute job"
		if filepath.Base(file) == "wsag4j-sample-template.xml" {
			want = "is still the template's blank $TOTALRESOURCES"
		}
		if _, err := Read(file, data, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
	for _, file := range corpus(t, "derived/*.xml") {
		data, _ := os.ReadFile(file)
		o := read(t, data)
		equal(t, o.Job, jsdl.Job{Name: "SAMPLE-TEMPLATE", Hosts: []string{"some_host"}, Nodes: 16, Time: time.Hour})
		equal(t, o.End.Value.Sub(o.Start.Value), 2*time.Hour)
	}
}

// loose is an offer as real ones are: with an old namespace and root, and no valid schema.
const loose = `<Agreement xmlns="http://www.ggf.org/namespaces/ws-agreement"><Terms><All>
<ServiceDescriptionTerm><JobDefinition><JobDescription><Resources><TotalCPUCount>4</TotalCPUCount></Resources></JobDescription></JobDefinition></ServiceDescriptionTerm>
<ServiceDescriptionTerm><AllocationTimeConstraint><StartTime>2036-01-01T11:00:00+0100</StartTime>
<EndTime>2036-01-01 12:00</EndTime><Duration>60</Duration></AllocationTimeConstraint></ServiceDescriptionTerm>
<GuaranteeTerm><ServiceLevelObjective><KPITarget><KPIName>Price</KPIName><CustomServiceLevel>2.50</CustomServiceLevel></KPITarget></ServiceLevelObjective></GuaranteeTerm>
<GuaranteeTerm><ServiceLevelObjective><KPITarget><KPIName>confidence</KPIName><Target>99.9 %</Target></KPITarget></ServiceLevelObjective></GuaranteeTerm>
</All></Terms></Agreement>`

func TestALooseOffer(t *testing.T) {
	o := read(t, []byte(loose))
	equal(t, o.Job, jsdl.Job{Cores: 4, Time: time.Hour})
	equal(t, []time.Time{o.Start.Value, o.End.Value}, []time.Time{ten, ten.Add(2 * time.Hour)})
	equal(t, o.Price.Value.String(), "2.50")
	equal(t, o.Confidence.Value, 0.999)
	equal(t, read(t, []byte(strings.Replace(loose, "<Duration>60</Duration>", "", 1))).Time, 2*time.Hour)
}

func TestNothingIsDroppedSilently(t *testing.T) {
	src := strings.NewReplacer(
		"</Resources>", "<TotalDiskSpace><Exact>9</Exact></TotalDiskSpace></Resources><DataStaging name='in'/>",
		"<ServiceDescriptionTerm><Alloc", "<ExactlyOne><ServiceDescriptionTerm><Alloc",
		"Constraint></ServiceDescriptionTerm>", "Constraint></ServiceDescriptionTerm><ServiceDescriptionTerm Name='later'><TimeConstraint/></ServiceDescriptionTerm></ExactlyOne>",
		"</Target></KPITarget></ServiceLevelObjective>", "</Target></KPITarget></ServiceLevelObjective><BusinessValueList><Penalty><ValueExpression>a cake</ValueExpression></Penalty></BusinessValueList>",
		"</All>", "<GuaranteeTerm Name='uptime'/></All>",
	).Replace(loose)
	var got []string
	for _, notice := range read(t, []byte(src)).Notices {
		got = append(got, strings.TrimSuffix(notice, " is left out: Berth does not honour it"))
	}
	equal(t, got, []string{"f:2: TotalDiskSpace", `f:2: DataStaging "in"`, `f:4: ServiceDescriptionTerm "later"`, "f:6: Penalty", `f:7: GuaranteeTerm "uptime"`})
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"Agreement", "html", "f:1: <html> is no WS-Agreement document"},
		{"JobDefinition", "Envelope", "f:1: this document describes no compute job"},
		{"TotalCPUCount", "TotalDiskSpace", "f:2: this document describes no compute job"},
		{"</JobDefinition>", "<JobDescription/></JobDefinition>", "f:2: this is a second job description"},
		{" 12:00", " 09:00", "f:4: the window is impossible: EndTime 2036-01-01 09:00 is not after"},
		{">60<", ">121<", "f:4: the window is impossible: it is 2h long"},
		{">60<", ">-1<", `f:4: Duration "-1": want a whole number of minutes`},
		{"2036-01-01 12:00", "noon", `f:4: EndTime "noon": want a time such as`},
		{"2036-01-01 12:00", "$ENDTIME", "f:4: EndTime is still the template's blank"},
		{"<Resources>", "<Application><POSIXApplication><WallTimeLimit>60</WallTimeLimit></POSIXApplication></Application><Resources>", "f:4: Duration is 60 minutes, but WallTimeLimit is 1m"},
		{"2.50", "-2.50", `f:5: the price "-2.50": it can't be negative`},
		{"99.9 %", "1", `f:6: the confidence "1": want a chance`},
	} {
		if _, err := Read("f", []byte(strings.ReplaceAll(loose, c[0], c[1])), time.UTC); err == nil || !strings.HasPrefix(err.Error(), c[2]) {
			t.Errorf("with %s:\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

// FuzzRead checks that any file is either read, or refused with its name.
func FuzzRead(f *testing.F) {
	f.Add([]byte(loose))
	f.Add(agreement.Document())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Read("f", data, time.UTC)
		if e, ok := errors.AsType[*model.InvalidError](err); err != nil && (!ok || e.File != "f") {
			t.Fatalf("got %#v, want an InvalidError in f", err)
		}
	})
}
