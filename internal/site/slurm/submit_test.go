package slurm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site/command"
)

func TestTheCommandOfABid(t *testing.T) {
	d := New(config.Site{DropOptions: []string{"exclusive"}, AddOptions: []string{"--mem=1G"}}, nil)
	bid := &model.Bid{
		Tag: "tag", Place: model.Place{Folder: "/100%j"},
		Target: model.Target{Queue: model.Queue{Partition: "gpu", Account: "a1"}, Exclude: []string{"n1", "n2"}},
	}
	spec := &model.Spec{
		Name:    "x\n#SBATCH --hold",
		Request: model.Request{Exclusive: true, GPUs: model.GPUs{Count: 2, Per: model.PerNode, Generic: true}},
		Script:  &model.Script{Comment: "mine", Directives: []model.Directive{{Name: "gres", Value: "tmp:1G"}, {Name: "requeue"}}},
	}
	want := []string{
		"sbatch", "--gres=gpu:2,tmp:1G", "--requeue", "--job-name=x\n#SBATCH --hold", "--partition=gpu", "--account=a1",
		"--exclude=n[1-2]", "--mem=1G", "--parsable", "--comment=tag mine", "--output=/100%%j/pilot.log", "/100%j/pilot.sh",
	}
	if diff := cmp.Diff(want, d.sbatch(bid, spec)); diff != "" {
		t.Error(diff)
	}
}

func TestReadHandle(t *testing.T) {
	for stdout, want := range map[string]model.Handle{
		"123\n":                              {ID: "123"},
		"123;west\r\n":                       {ID: "123", Cluster: "west"},
		"3 checks passed\n 123":              {ID: "123"},
		"7\nSubmitted batch job 123\n":       {ID: "123"},
		"Submitted batch job 9 on cluster a": {ID: "9", Cluster: "a"},
		"1\n123\n":                           {},
		"queued as 123\n":                    {},
		"":                                   {},
	} {
		if got, err := command.ReadHandle("sbatch", stdout, proseID, parsableID); got != want || (err == nil) != (want.ID != "") {
			t.Errorf("%q: got %v, %v; want %v", stdout, got, err, want)
		}
	}
}

func sorted(stderr string) model.FaultKind {
	return failures.Classify(manners.Complaint("sbatch", relay.Output{Code: 1, Stderr: stderr}))
}

func TestOnlyACertainRefusalIsOne(t *testing.T) {
	const failed = "sbatch: error: Batch job submission failed: "
	const policy = "\n" + failed + "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
	for stderr, want := range map[string]model.FaultKind{
		"sbatch: error: AssocMaxSubmitJobLimit" + policy:                     model.FaultBusy,
		"sbatch: error: QOSMaxCpuPerJobLimit" + policy:                       model.FaultImpossible,
		"sbatch: error: AssocGrpCPUMinutesLimit" + policy:                    model.FaultRefused,
		failed + "Invalid account or account/partition combination":          model.FaultImpossible,
		failed + "Unspecified error":                                         model.FaultRefused,
		failed + "Zero Bytes were transmitted or received":                   model.FaultOther,
		failed + "Unable to contact slurm controller (connect failure)":      model.FaultOther,
		"sbatch: invalid quota cache\n" + failed + "Socket timed out on I/O": model.FaultOther,
		// These are about the exchange with the controller, whose answer may be what was garbled.
		failed + "Invalid authentication credential":               model.FaultOther,
		failed + "Protocol authentication error":                   model.FaultOther,
		failed + "Insane message length":                           model.FaultOther,
		failed + "Communication connection failure":                model.FaultOther,
		failed + "Incompatible versions of client and server code": model.FaultOther,
		"Killed": model.FaultOther,
		"":       model.FaultOther,
	} {
		if got := sorted(stderr); got != want {
			t.Errorf("%q is %s, want %s", stderr, got, want)
		}
	}
}

// The captures are from public projects, and are kept outside the repository.
func TestCapturedRefusals(t *testing.T) {
	root := os.Getenv("BERTH_CORPUS")
	if root == "" {
		t.Skip("BERTH_CORPUS is not set")
	}
	for name, want := range map[string]model.FaultKind{"qos-limit": model.FaultBusy, "bad-partition": model.FaultImpossible} {
		data, err := os.ReadFile(filepath.Join(root, "scheduler-output", "slurm", "sbatch-"+name+".stderr"))
		if err != nil {
			t.Fatal(err)
		}
		for _, stderr := range []string{string(data), strings.ReplaceAll(string(data), "\n", "\r\n")} {
			if got := sorted(stderr); got != want {
				t.Errorf("%q is %s, want %s", stderr, got, want)
			}
		}
	}
}
