package forecast

import (
	"testing"
	"time"
)

func TestTrainedWeightsCarryOverToANewSite(t *testing.T) {
	h := steady(1500, wideWaits)
	w := Train([]History{h, {}}, 1)
	if *w != *Train([]History{h}, 1) || *w == *Train([]History{h}, 2) {
		t.Error("the weights depend on something other than the jobs and the seed")
	}

	data, err := w.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	var loaded Weights
	if err := loaded.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	s, now := NewSite(Options{Weights: &loaded}), time.Unix(h.Jobs[1000].Submit-1, 0)
	s.Observe(now, listingAt(h, now.Unix()))
	between(t, "the wide median", s.Forecast(now, ask(16, time.Hour)).Median(), 2*time.Hour, 4*time.Hour)
	between(t, "the narrow median", s.Forecast(now, ask(1, time.Hour)).Median(), 5*time.Second, time.Minute)
}
