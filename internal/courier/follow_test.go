package courier

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

func TestRecordsAreMovedToTheBrokersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started, ended := time.Now().Add(-time.Hour), time.Now().Add(-time.Minute)
		for _, off := range []time.Duration{0, 5 * time.Minute, -5 * time.Minute} {
			// The site leaves summer time while the job runs.
			summer, winter := time.FixedZone("NZDT", 13*3600), time.FixedZone("NZST", 12*3600)
			change := relay.Change{Records: []model.Record{{At: started.Add(off).In(summer)}, {At: ended.Add(off).In(winter)}}}
			got := report(1, &change, time.Since(time.Now().Add(off).In(winter))).Records
			if !got[0].At.Equal(started) || !got[1].At.Equal(ended) {
				t.Errorf("with the site's clock %v off, the job ran from %v to %v, want %v to %v", off, got[0].At, got[1].At, started, ended)
			}
		}
	})
}
