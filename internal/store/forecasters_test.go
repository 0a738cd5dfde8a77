package store

import (
	"errors"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/forecast"
)

func oneWait() *forecast.Site {
	f := forecast.NewSite(forecast.Options{})
	f.Learn(forecast.History{Jobs: []forecast.Past{{Submit: 10, Start: 20, End: 30}}})
	return f
}

func TestOnlyTheForecastersOfSitesThatLeftLongAgoAreDropped(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		path, then := path, time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)
		s, _ := lead(t, path, config.Site{Name: "idle"}, config.Site{Name: "gone"}, config.Site{Name: "just-gone"})
		for name, at := range map[string]time.Time{"idle": then, "gone": then, "just-gone": then.Add(time.Hour)} {
			must(t, s.SaveForecaster(t.Context(), at, name, oneWait()))
		}
		s, _ = lead(t, path, config.Site{Name: "idle"})
		must(t, s.DropForecasters(t.Context(), then.Add(time.Minute)))
		seen := map[string]int{}
		for _, name := range []string{"idle", "gone", "just-gone"} {
			f, err := s.Forecaster(t.Context(), name)
			must(t, err)
			seen[name] = f.Seen()
		}
		same(t, map[string]int{"idle": 1, "gone": 0, "just-gone": 1}, seen)
	})
}

func TestADeposedBrokerSavesNoForecaster(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		old, _ := lead(t, path)
		lead(t, path)
		if err := old.SaveForecaster(t.Context(), time.Now(), "alpha", oneWait()); !errors.Is(err, ErrDeposed) {
			t.Errorf("got %v", err)
		}
	})
}
