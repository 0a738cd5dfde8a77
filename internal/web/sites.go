package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// record is how the promises that have come due were kept.
type record struct {
	Count               int
	Promised, Delivered float64
}

func (v *visit) sites(w http.ResponseWriter) error {
	list, err := v.Sites(v.r.Context(), false)
	past, failed := v.Agreements(v.r.Context(), client.AgreementListOptions{States: []client.AgreementState{client.AgreementFulfilled, client.AgreementViolated}, Limit: 200})
	if err := cmp.Or(err, failed); err != nil {
		return err
	}
	kept := record{Count: len(past.Agreements)}
	for _, a := range past.Agreements {
		if kept.Promised += a.Confidence / float64(kept.Count); a.State == client.AgreementFulfilled {
			kept.Delivered += 1 / float64(kept.Count)
		}
	}
	kept.Promised, kept.Delivered = math.Round(kept.Promised*1e3)/1e3, math.Round(kept.Delivered*1e3)/1e3
	type data struct {
		Sites []client.Site
		Kept  record
	}
	return show(v, w, http.StatusOK, "sites", "Sites", "/sites", data{list.Sites, kept})
}

// curve is the chance that a job has started in a queue, against the wait.
type curve struct {
	client.QueueForecast
	Line, Area string // points, in a box of 100 by 100
	Ticks      []tick
}

// waits is apart from the sites' page, since it may have to ask them.
func (v *visit) waits(w http.ResponseWriter) error {
	var data struct {
		Cores  int
		Time   string
		Curves []curve
		Err    error
	}
	data.Cores, _ = strconv.Atoi(v.Field("cores"))
	data.Cores, data.Time = max(data.Cores, 1), cmp.Or(v.Field("time"), "1h")
	limit, err := model.ParseDuration(data.Time)
	var forecast client.Forecast
	if data.Err = err; err == nil {
		forecast, data.Err = v.Forecast(v.r.Context(), client.JobSpec{Cores: data.Cores, TimeS: limit.Seconds()})
	}
	for _, q := range forecast.Queues {
		data.Curves = append(data.Curves, curveOf(q))
	}
	return show(v, w, http.StatusOK, "waits", "Forecast waits", "/sites", data)
}

func curveOf(q client.QueueForecast) curve {
	c := curve{QueueForecast: q}
	if q.Wait == nil || len(q.Wait.Odds) < 2 {
		return c
	}
	odds := q.Wait.Odds
	var points []string
	for i, o := range odds {
		x := math.Log(o.WithinS/odds[0].WithinS) / math.Log(odds[len(odds)-1].WithinS/odds[0].WithinS)
		if points = append(points, fmt.Sprintf("%.1f,%.1f", 100*x, 100-100*o.Probability)); slices.Contains([]int{1, 3, 6}, i) {
			c.Ticks = append(c.Ticks, tick{position(x), span(o.WithinS)})
		}
	}
	c.Line = strings.Join(points, " ")
	c.Area = "0,100 " + c.Line + " 100,100"
	return c
}
