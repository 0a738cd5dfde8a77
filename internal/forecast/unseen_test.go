package forecast

import (
	"testing"
	"time"
)

func TestASmallMachineThatIsFullOfUnseenJobsIsNotTakenForIdle(t *testing.T) {
	now, s := time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC), NewSite(Options{})
	s.Observe(now, Listing{Queues: []Capacity{{"batch", 32, 2}}})
	for cores, soon := range map[int]bool{2: true, 4: false} {
		if p := s.Forecast(now, Request{Queue: "batch", Cores: cores, Time: 10 * time.Minute}).Within(time.Minute); p > 0.7 != soon || p < 0.3 == soon {
			t.Errorf("with 2 cores free, %d start within a minute with chance %.2f", cores, p)
		}
	}
}
