package slurm

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/sitetest"
)

func FuzzListing(f *testing.F) {
	f.Add(row("RUNNING", "None") + row("PENDING", "PartitionTimeLimit"))
	f.Add(strings.Replace(row("PENDING", "Priority"), "(null)", model.NewTag(1, 2, 3), 1))
	f.Fuzz(func(t *testing.T, text string) {
		var s model.Snapshot
		listing{uid: "7", mark: "m"}.read(&s, text, time.Unix(1000, 0))
		sitetest.CheckSnapshot(t, s)
		if rows := strings.Count(text, separator+"m"+separator); len(s.Entries) > rows || len(s.Others) > rows {
			t.Errorf("%d marked rows gave %+v", rows, s)
		}
	})
}

func FuzzDescription(f *testing.F) {
	const partition = "PartitionName=p Default=YES MaxNodes=4 MaxTime=1-00:00:00 State=UP\n"
	f.Add("|~p|~2|~48+|~64000|~gpu:a100:4(S:0-1),gpu|~x86,big|~8/80/8/96|~n[09-10]\n", partition+"NodeName=n09 Arch=x86_64 OS=Linux 6.1\n")
	f.Add("|~p|~-2|~1|~1|~|~|~0/0/0/0|~\n|~p|~1|~-1|~9000000000000|~gpu:-1|~|~0/-1/0/-1|~n\n", partition)
	f.Fuzz(func(t *testing.T, sinfo, scontrol string) {
		desc := describe(sinfo, scontrol, scontrol)
		addSystems(&desc, scontrol)
		sitetest.CheckDescription(t, desc)
	})
}

func FuzzReservations(f *testing.F) {
	f.Add("ReservationName=class StartTime=900 EndTime=950 Users=-bo Accounts=physics PartitionName=(null)\n", "a1|physics\nphysics|a1\n")
	f.Add("ReservationName="+model.NewTag(1, 2, 3)+" Users=ada\n", "")
	f.Fuzz(func(t *testing.T, scontrol, sacctmgr string) {
		me := identity{users: []string{"ada"}, accounts: withAncestors([]string{"a1"}, sacctmgr)}
		for _, r := range readReservations(records(scontrol, "ReservationName"), me, time.Minute) {
			if model.FindTag(r.Name) != "" {
				t.Errorf("a bid's own reservation is offered to others: %+v", r)
			}
		}
	})
}

func FuzzFate(f *testing.F) {
	f.Add("JobId=1 JobName=x\n   JobState=COMPLETING Reason=TimeLimit\n   Requeue=1 Restarts=0\n")
	f.Add("JobId=1 JobName=JobState=PENDING\n")
	f.Fuzz(func(t *testing.T, text string) {
		if cause, err := readFate(text, 0); !strings.Contains(text, "\n   JobState=") && (cause != "" || err == nil) {
			t.Errorf("a text with no state gave %q, %v", cause, err)
		}
	})
}
