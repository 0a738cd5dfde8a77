package pbs

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/site/sitetest"
)

func FuzzStatus(f *testing.F) {
	f.Add(oddJobs)
	f.Add(strings.Replace(oddJobs, "36:00:00", "9999999:00:00", 1))
	f.Add(`{"timestamp":1,"Queue":{"r":{"enabled":"True","route_destinations":"q@s","acl_user_enable":"True","acl_users":"-bo,+*"},
		"q":{"default_chunk":{"qlist":"c"},"resources_max":{"walltime":"1:00","nodect":-2}}},
		"nodes":{"a":{"state":"free","resources_available":{"ncpus":4,"mem":"9999pw","ngpus":1,"qlist":"b,c"},"resources_assigned":{"ncpus":1}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := readStatus(text); err == nil {
			sitetest.CheckSnapshot(t, s.snapshot("me"))
			sitetest.CheckDescription(t, describe(s.Queues, s.Nodes, identity{user: "me"}))
		}
	})
}

func FuzzReservations(f *testing.F) {
	f.Add("Resv ID: R1.srv\nqueue = R1\nAuthorized_Users = me@login\nreserve_start = Sun Jun 15 15:06:40 2025\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got := usable(readReservations(text), identity{user: "me"}, time.Minute); len(got) > strings.Count(text, "Authorized_Users") {
			t.Errorf("a reservation that admits nobody is among %+v", got)
		}
	})
}
