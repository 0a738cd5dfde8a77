package match

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func roomy(cores int) *model.Description {
	shape := model.Shape{Count: 10, Cores: cores, Memory: 256 * model.GiB, Features: []string{"ib"}}
	return &model.Description{Partitions: []model.Partition{{Name: "batch", Default: true, MaxTime: model.Day, Shapes: []model.Shape{shape}}}}
}

func TestHardCriteria(t *testing.T) {
	site := &model.Site{Name: "alpha", Kind: "slurm", Capabilities: []string{"job-type=serial", "middleware=arc"}}
	for _, c := range []struct {
		spec model.Spec
		want string
	}{
		{model.Spec{Require: `node_cores >= 32 && "ib" in features && max_hours == 24 && site != "beta"`}, ""},
		{model.Spec{Require: `node_memory_gb > 300 || "x" in capabilities`}, "does not meet --require"},
		{model.Spec{Properties: []string{"middleware=glite|arc", "middleware=slurm", "file-access=s3"}}, ""},
		{model.Spec{Properties: []string{"job-type=mpi"}}, "has no job-type=mpi among its capabilities"},
		{model.Spec{Wishes: []string{"policy=randomhost"}}, ""},
	} {
		if got := Queues(nil, &c.spec, site, roomy(32))[0].Misfit; got != c.want {
			t.Errorf("%+v: got %q, want %q", c.spec, got, c.want)
		}
	}
}

func TestAJobNeverGoesBackToAPeer(t *testing.T) {
	desc := roomy(4)
	desc.Peer = &model.Peer{Name: "b"}
	for route, want := range map[string]string{"a": "", "b a": "has had the job already", "c d e": "handed on 3 times"} {
		got := Queues(nil, &model.Spec{Origin: &model.Origin{Route: strings.Fields(route)}}, &model.Site{Delegate: true}, desc)[0].Misfit
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("by way of %s: %q", route, got)
		}
	}
}

func TestExpressionsThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"cores >":                  "at character",
		"coers > 1":                `"coers" is no fact`,
		"site == alpha":            "want text in quotes",
		"free_cores > 0":           "give it to --prefer",
		"cores":                    "true or false",
		"cores > 'a'":              "mismatched types",
		"len(1..999999) > 0":       "as a comparison",
		"now() != nil":             "the only functions",
		"let a = site; a + a > ''": "",
		strings.Repeat("(", 3000):  "at most 2000",
	} {
		if _, err := Compile(text, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", text, err, want)
		}
	}
}

func TestFailuresCountForTheirPropertyAndFade(t *testing.T) {
	r, now := Reliability{}, time.Unix(1e9, 0)
	for range 6 {
		r.Add(now, "alpha", "gpus", false)
	}
	if gpus, plain, later := r.Of(now, []string{"image", "gpus"}), r.Of(now, []string{""}), r.Of(now.Add(7*HalfLife), []string{"gpus"}); gpus != 0.25 || plain != 1 || later < 0.97 {
		t.Errorf("with GPUs %v, without %v, and a week later %v", gpus, plain, later)
	}
}

// BenchmarkThousandQueues goes through both phases for one request, and scores each queue that passes.
func BenchmarkThousandQueues(b *testing.B) {
	sites, descs := make([]model.Site, 1000), make([]*model.Description, 1000)
	for i := range sites {
		sites[i], descs[i] = model.Site{Name: fmt.Sprint("s", i), Kind: "slurm", Capabilities: []string{"middleware=arc"}}, roomy(16<<(i%4))
	}
	request := model.Request{Tasks: 64, Time: time.Hour}
	for name, spec := range map[string]*model.Spec{
		"plain":    {Request: request},
		"criteria": {Request: request, Properties: []string{"middleware=arc"}, Wishes: []string{"policy=randomhost"}, Require: `node_cores >= 32 && "ib" in features`, Favour: "free_cores - price"},
	} {
		b.Run(name, func(b *testing.B) {
			var matches []Match
			for b.Loop() {
				favour, _ := Compile(spec.Favour, false)
				for i := range sites {
					matches = Queues(matches[:0], spec, &sites[i], descs[i])
					if Settings(spec, &sites[i]) == "" && matches[0].Misfit == "" && favour != nil {
						Grants(spec, &sites[i], descs[i])
						favour.Of(&sites[i], descs[i], matches[0].Target.Queue, Now{})
					}
				}
			}
		})
	}
}
