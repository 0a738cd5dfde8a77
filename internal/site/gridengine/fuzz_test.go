package gridengine

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/sitetest"
)

func FuzzListing(f *testing.F) {
	const qconf = "gpu g INT <= YES YES 0 0\nqname all.q\nseq_no 0,[a=1]\nh_rt 1:00:00\nsubordinate_list slots=2(low.q:0:sr), \\\n NONE\n"
	f.Add(qstat("job", "r"), qconf)
	f.Add(qstat(model.NewTag(1, 2, 3), "Eqw"), "qname all.q\nh_rt INFINITY\n")
	f.Add(strings.NewReplacer(">2<", ">-2<", "1.5G", "NaN", "1:00:00", "9999999:0:0").Replace(qstat("job", "r")), qconf)
	f.Fuzz(func(t *testing.T, qstat, qconf string) {
		l, err := decode[listing]("qstat", qstat)
		if err != nil {
			return
		}
		sitetest.CheckSnapshot(t, l.snapshot("me", "all.q", time.Unix(2e9, 0)))
		var c cell
		c.readComplexes(qconf)
		c.describe(&l, records(qconf, "qname"))
		sitetest.CheckDescription(t, c.desc)
	})
}

func FuzzReservations(f *testing.F) {
	for _, name := range []string{"class", model.NewTag(1, 2, 3)} {
		f.Add("<?xml version='1.0'?><qrstat><ar_summary><id>4</id><name>" + name + "</name><start_time>2030-01-02T03:04:05</start_time></ar_summary></qrstat>")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := readReservations(text, time.Minute); len(got) > strings.Count(text, "ar_summary") {
			t.Errorf("got %+v", got)
		}
	})
}
