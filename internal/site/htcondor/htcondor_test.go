package htcondor

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestSuite(t *testing.T) {
	t.Parallel()
	settings := config.Site{Name: "alpha", Kind: config.KindHTCondor, Env: testbed.NewCondor(t).Env()}
	sitetest.Run(t, sitetest.Linked(settings, t.TempDir(), nil, New))
}

func TestAPoolHoldsAndRefuses(t *testing.T) {
	t.Parallel()
	pool := testbed.NewCondor(t,
		`SUBMIT_REQUIREMENT_NAMES = Small`, `SUBMIT_REQUIREMENT_Small = RequestCpus < 8`,
		`SYSTEM_PERIODIC_HOLD = RequestCpus == 3`, `SYSTEM_PERIODIC_HOLD_REASON = "three is a crowd"`)
	l := link.New(t.TempDir(), nil, nil)
	t.Cleanup(l.Close)
	d := New(config.Site{Env: pool.Env(), AddOptions: []string{`-append=+Project="lab"`}}, l)
	submit := func(cores int, name string) (model.Handle, error) {
		bid := &model.Bid{Tag: model.NewTag(1, 1, 1), Begin: time.Now().Add(time.Hour), Place: model.Place{Folder: t.TempDir()}}
		return d.Submit(t.Context(), bid, &model.Spec{Name: name, Request: model.Request{CoresPerTask: cores}})
	}
	await := func(cores int, name, state string) (entry model.Entry) {
		t.Helper()
		h, err := submit(cores, name)
		if err != nil {
			t.Fatal(err)
		}
		if name == "paused" {
			pool.Run(t, "condor_hold", h.ID)
		}
		testbed.Eventually(t, name+" to be "+state, func() bool {
			snapshot, _ := d.Snapshot(t.Context(), nil)
			for _, entry = range snapshot.Entries {
				if entry.Handle == h {
					return entry.State == state
				}
			}
			return false
		})
		return entry
	}

	if e := await(1, "$(Cluster) $$(Name) \"\nqueue 5\\", "Idle"); e.Reason != "BeginTime" || e.Tag != model.NewTag(1, 1, 1) {
		t.Errorf("a bid that begins later is %+v", e)
	}
	if got := pool.Run(t, "condor_q", "-af", "JobBatchName", "Project"); got != "_(Cluster) __(Name) __queue 5_ lab" {
		t.Errorf("the queue has %q", got)
	}
	if e := await(3, "crowd", "Held"); !e.Hopeless || e.Reason != "three is a crowd" {
		t.Errorf("a bid that the pool holds is %+v", e)
	}
	if e := await(1, "paused", "Held"); e.Hopeless {
		t.Errorf("a bid that its user holds is %+v", e)
	}
	if _, err := submit(8, "large"); err == nil || !model.AsFault(err).IsRefusal() {
		t.Errorf("got %v, want a refusal", err)
	}
	if err := d.Cancel(t.Context(), model.Handle{ID: "999.0"}); err != nil {
		t.Errorf("cancelling a job that is gone: %v", err)
	}
}

func TestListingsAreRead(t *testing.T) {
	t.Parallel()
	jobs, err := readAds[jobAd](`[notice] welcome
[
{"ClusterId": 1, "ProcId": 0, "JobStatus": 1, "Owner": "me", "BerthTag": "tag"},
{"ClusterId": 2, "ProcId": 1, "JobStatus": 2, "Owner": "you", "BerthTag": "tag", "RequestCpus": "\/Expr(TARGET.Cpus)\/",
 "CpusProvisioned": 4, "QDate": 900, "EnteredCurrentStatus": 960, "MaxRuntime": 3600},
{"ClusterId": 3, "ProcId": 0, "JobStatus": 5, "Owner": "you", "BerthTag": 7},
{"ClusterId": 4, "ProcId": 0, "JobStatus": 2, "Owner": "you", "JobUniverse": 7}
]
goodbye`)
	want := model.Snapshot{
		Entries: []model.Entry{{Handle: model.Handle{ID: "1.0"}, Tag: "tag", State: "Idle", Phase: model.PhaseWaiting}},
		Others: []model.Other{{
			Key: 2<<24 | 1, Partition: partition, Cores: 4, Limit: time.Hour, Running: true, Owner: forecast.Hash("you"),
			Waited: time.Minute, Ran: 40 * time.Second,
		}},
	}
	if diff := cmp.Diff(want, readJobs(jobs, "me", time.Unix(1000, 0))); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for _, cut := range []string{"[\n", "[\n{\"ClusterId\": 1"} {
		if _, err := readAds[jobAd](cut); err == nil {
			t.Errorf("%q was taken for a whole list", cut)
		}
	}

	static := slotAd{Machine: "a", State: "Claimed", Cpus: 2, TotalSlotCpus: 2}
	slots := []slotAd{static, static, {Machine: "b", State: "Unclaimed", Cpus: 2, TotalSlotCpus: 2}}
	if diff := cmp.Diff([]model.Shape{{Count: 2, Names: []string{"a", "b"}, Cores: 2}}, shapes(slots)); diff != "" {
		t.Error(diff)
	}
	if got := load(slots)[partition]; got != (model.PartitionLoad{Cores: 6, FreeCores: 2}) {
		t.Errorf("the load is %+v", got)
	}
}

func TestARemovalThatNeverReachedTheQueueHasFailed(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/condor_rm", []byte("#!/bin/sh\necho 'ERROR: token file not found' >&2; exit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	l := link.New(dir, nil, nil)
	t.Cleanup(l.Close)
	err := New(config.Site{Env: map[string]string{"PATH": dir}}, l).Cancel(t.Context(), model.Handle{ID: "1.0"})
	if err == nil || !strings.Contains(err.Error(), "token file") {
		t.Errorf("got %v", err)
	}
}
