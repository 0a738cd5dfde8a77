package slurm

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/site/command"
	"github.com/berth/berth/internal/testbed"
)

// idleBid returns a bid whose pilot does nothing.
func idleBid(t *testing.T, begin time.Duration) *model.Bid {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/pilot.sh", []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return &model.Bid{
		Tag: model.NewTag(1, 1, rand.Uint64()), Place: model.Place{Folder: dir, Dir: dir},
		Begin: time.Now().Add(begin), Time: 90 * time.Second,
	}
}

func TestReservationsAreJustLargeEnoughOrRefused(t *testing.T) {
	t.Parallel()
	d, cluster := driverHere(t, testbed.Options{Name: "a", Nodes: 3})
	cluster.Run(t, "sbatch", "--nodelist=an1", "--cpus-per-task=14", "--time=60", "--output=/dev/null", "--wrap=exec sleep 3600")
	testbed.Eventually(t, "an1 to be busy", func() bool { return cluster.Jobs(t)[0].State == "RUNNING" })
	reserved := func() map[string]string {
		for _, r := range records(cluster.Run(t, "scontrol", "--oneliner", "show", "reservation"), "ReservationName") {
			return r
		}
		return nil
	}
	// try returns the reservation's nodes and cores, or the refusal.
	try := func(r model.Request, exclude ...string) string {
		bid := idleBid(t, 10*time.Minute)
		bid.Reserve, bid.Target.Exclude = true, exclude
		h, err := d.Submit(t.Context(), bid, &model.Spec{Request: r})
		got := reserved()
		if err != nil {
			if model.AsFault(err).Kind != model.FaultImpossible || got != nil || len(cluster.Jobs(t)) != 1 {
				t.Errorf("%+v: %#v left %v", r, err, got)
			}
			return err.Error()
		}
		if got["ReservationName"] != bid.Tag || got["Duration"] != "00:02:00" || !strings.Contains(got["Flags"], "PURGE_COMP") {
			t.Errorf("%+v: got %v", r, got)
		}
		if err := d.Cancel(t.Context(), h); err != nil {
			t.Fatal(err)
		}
		testbed.Eventually(t, "the reservation to go", func() bool { return d.Unreserve(t.Context(), bid) == nil && reserved() == nil })
		return got["Nodes"] + "=" + got["CoreCnt"]
	}
	for _, c := range []struct{ got, want string }{
		{try(model.Request{CoresPerTask: 4}), "an2=4"},
		{try(model.Request{CoresPerTask: 4}, "an2"), "an3=4"},
		{try(model.Request{CoresPerTask: 4, Features: "bigmem"}), "an3=4"},
		{try(model.Request{Nodes: 2, CoresPerTask: 3}), "an[2-3]=6"},
		{try(model.Request{Tasks: 33}), "an[1-3]=33"},
		{try(model.Request{GPUs: model.GPUs{Count: 1, Per: model.PerJob}}), "an3=16"},
		{try(model.Request{Memory: model.Memory{Bytes: 30 * model.GiB, Per: model.PerNode}}), "=16"},
		{try(model.Request{Tasks: 35}), "Requested nodes are busy"},
		{try(model.Request{Nodes: 3, Exclusive: true}), "Requested nodes are busy"},
		{try(model.Request{CoresPerTask: 4}, "an2", "an3"), "Requested nodes are busy"},
		{try(model.Request{CoresPerTask: 17}), "no reservation could be made"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
	// Slurm 24.11 may need the shares to be even.
	if got := try(model.Request{Nodes: 2, Tasks: 3, CoresPerTask: 4}); got != "an[2-3]=12" && got != "an[2-3]=16" {
		t.Errorf("three tasks on two nodes got %q", got)
	}

	// A controller that gives less than it was asked for, and one that knows no such right.
	for fault, want := range map[string]string{
		`set -- "${@/CoreCnt=4/CoreCnt=3}"`: "only 3 of its 4 cores",
		`[ $1 = show -o $2 = show ] || { echo 'Error creating the reservation: Invalid user id' >&2; exit 1; }`: "Invalid user id",
	} {
		bin := t.TempDir()
		script := "#!/bin/bash\n" + fault + "\nPATH=" + platform.Quote(os.Getenv("PATH")) + " exec scontrol \"$@\"\n"
		if err := os.WriteFile(bin+"/scontrol", []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		d.Site.Env["PATH"] = bin + ":" + os.Getenv("PATH")
		if got := try(model.Request{CoresPerTask: 4}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if err := d.Unreserve(t.Context(), idleBid(t, 0)); err != nil {
			t.Errorf("removing a reservation that was never made: %v", err)
		}
	}
}

func TestAReservedCoreServesAllItsThreads(t *testing.T) {
	t.Parallel()
	for _, unit := range []string{"CR_CPU_Memory", "CR_Core_Memory"} {
		t.Run(unit, func(t *testing.T) {
			d, cluster := driverHere(t, testbed.Options{Hyperthreads: true, Extra: []string{"SelectTypeParameters=" + unit}})
			bid := idleBid(t, 0)
			bid.Reserve = true
			h, err := d.Submit(t.Context(), bid, &model.Spec{Request: model.Request{Nodes: 2, CoresPerTask: 4}})
			if err != nil {
				t.Fatal(err)
			}
			if r := records(cluster.Run(t, "scontrol", "--oneliner", "show", "reservation"), "ReservationName"); len(r) != 1 || r[0]["CoreCnt"] != "4" {
				t.Errorf("eight threads got %v", r)
			}
			testbed.Eventually(t, "the job to run in its reservation", func() bool {
				return strings.Contains(cluster.Run(t, "scontrol", "show", "job", h.ID), "JobState=COMPLETED")
			})
		})
	}
}

func TestABidBeginsByTheBrokersClockInAReservationThatExists(t *testing.T) {
	t.Parallel()
	d, cluster := driverHere(t, testbed.Options{Nodes: 1})
	const off = -5 * time.Minute
	d.Link.Now = func() time.Time { return time.Now().Add(off) }
	d.Site.Env["TZ"] = "Pacific/Auckland"
	from := time.Now().Add(time.Hour).Truncate(time.Second)
	cluster.Run(t, "scontrol", "create", "reservation", "ReservationName=class", "Nodes=ALL", "StartTime="+instant(from), "Duration=60",
		"Users="+cluster.Run(t, "id", "-un"))
	desc, err := d.Describe(t.Context())
	want := []model.Reservation{{Name: "class", From: from.Add(off), Until: from.Add(off + time.Hour)}}
	if diff := cmp.Diff(want, desc.Reservations); err != nil || diff != "" || !desc.MayReserve {
		t.Errorf("%v, may reserve: %v\n%s", err, desc.MayReserve, diff)
	}
	d.Site.Reserve = new(false)
	if desc, err := d.Describe(t.Context()); err != nil || desc.MayReserve {
		t.Errorf("with reserve: false, %v, may reserve: %v", err, desc.MayReserve)
	}

	bid := idleBid(t, 0)
	bid.Begin, bid.Target.Reservation = from.Add(off+10*time.Minute), "class"
	h, err := d.Submit(t.Context(), bid, &model.Spec{Request: model.Request{Time: time.Minute}})
	if err != nil {
		t.Fatal(err)
	}
	text, err := d.Query(t.Context(), command.Timeout, "scontrol", "--oneliner", "show", "job", h.ID)
	if err != nil {
		t.Fatal(err)
	}
	job := records(text, "JobId")[0]
	late := time.Unix(int64(integer(job["EligibleTime"])), 0).Sub(from.Add(10 * time.Minute))
	if late < 0 || late > time.Second || job["Reservation"] != "class" || job["TimeLimit"] != "00:02:00" {
		t.Errorf("it begins %v late: %v", late, job)
	}
}

func TestOnlyReservationsThatAdmitTheUserAreListed(t *testing.T) {
	me := identity{[]string{"ada"}, []string{"staff"}, withAncestors([]string{"a1"}, "root|\nphysics|root\na1|physics\na1|\nb1|root\n")}
	for line, want := range map[string]bool{
		"Users=bo,ada Groups=(null) Accounts=(null)": true,
		"Users=adam":             false,
		"Users=-bo":              true,
		"Users=-bo,-ada":         false,
		"Groups=staff":           true,
		"Groups=wheel":           false,
		"Accounts=physics":       true,
		"Accounts=b1":            false,
		"Users=ada Accounts=b1":  false,
		"Users=-ada Accounts=a1": false,
	} {
		if got := readReservations(records("ReservationName=r "+line, "ReservationName"), me, 0); (got != nil) != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestAnOperatorMayReserve(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() {
		d, cluster := driverHere(t, testbed.Options{Nodes: 1, Accounting: true})
		cluster.Run(t, "sacctmgr", "--immediate", "add", "account", "physics")
		cluster.Run(t, "sacctmgr", "--immediate", "add", "user", "daemon", "account=physics", "adminlevel=operator")
		cluster.Run(t, "sacctmgr", "--immediate", "add", "user", "bin", "account=physics")
		settings := cluster.Run(t, "scontrol", "show", "config")
		for user, want := range map[string]bool{"daemon": true, "bin": false} {
			if got := d.mayReserve(t.Context(), user, os.Getuid()+1, settings); got != want {
				t.Errorf("%s may reserve: %v", user, got)
			}
		}
	})
}
