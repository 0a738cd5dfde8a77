package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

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

// usageBar is a row of the ledger, with its lengths.
type usageBar struct {
	client.UsageRow
	Used, Idle string
	IdleCost   string
}

func (v *visit) usage(w http.ResponseWriter) error {
	days, _ := strconv.Atoi(v.Field("days"))
	var data struct {
		Days         int
		Total        usageBar
		Sites, Daily []usageBar
		Allowances   []client.Allowance
		Periods      []int
	}
	data.Days, data.Periods = min(max(cmp.Or(days, 30), 1), 366), []int{1, 7, 30, 365}
	period := "day"
	if data.Days > 60 {
		period = "month"
	}
	// One pass over the ledger gives all three sums.
	u, err := v.Usage(v.r.Context(), client.UsageOptions{By: []string{period, "site"}, Since: v.Now.AddDate(0, 0, -data.Days), Zone: v.zoneName()})
	if err != nil {
		return err
	}
	data.Allowances = u.Allowances
	data.Sites = bars(u.Rows, func(r client.UsageRow) client.UsageRow { return client.UsageRow{Site: r.Site} })
	data.Daily = bars(u.Rows, func(r client.UsageRow) client.UsageRow { return client.UsageRow{Period: r.Period} })
	if all := bars(u.Rows, func(client.UsageRow) client.UsageRow { return client.UsageRow{} }); all != nil {
		data.Total = all[0]
	}
	slices.Reverse(data.Daily)
	return show(v, w, http.StatusOK, "usage", "Usage", "/usage", data)
}

func (v *visit) zoneName() string {
	if v.Zone == time.Local {
		return ""
	}
	return v.Zone.String()
}

// bars sums rows by a key. What was idle costs its share of each row's cost.
func bars(rows []client.UsageRow, key func(client.UsageRow) client.UsageRow) (all []usageBar) {
	text := func(s *string) string { return *cmp.Or(s, new("")) }
	var costs [][2]model.Amount
	for _, r := range rows {
		k := key(r)
		i := slices.IndexFunc(all, func(b usageBar) bool { return text(b.Site) == text(k.Site) && text(b.Period) == text(k.Period) })
		if i < 0 {
			i, all, costs = len(all), append(all, usageBar{UsageRow: k}), append(costs, [2]model.Amount{})
		}
		b := &all[i]
		b.CoreHours, b.IdleCoreHours, b.GPUHours = b.CoreHours+r.CoreHours, b.IdleCoreHours+r.IdleCoreHours, b.GPUHours+r.GPUHours
		cost, _ := model.ParseAmount(r.Cost) // the broker wrote it
		if costs[i][0] = costs[i][0].Plus(cost); r.IdleCoreHours > 0 {
			costs[i][1] = costs[i][1].Plus(model.Amount(float64(cost) * r.IdleCoreHours / (r.CoreHours + r.IdleCoreHours)))
		}
	}
	most := math.SmallestNonzeroFloat64
	for _, b := range all {
		most = max(most, b.CoreHours+b.IdleCoreHours)
	}
	money := func(a model.Amount) string { return humanize.FormatFloat("#,###.##", float64(a)/float64(model.One)) }
	for i := range all {
		b := &all[i]
		b.Used, b.Idle, b.Cost, b.IdleCost = position(b.CoreHours/most), position(b.IdleCoreHours/most), money(costs[i][0]), money(costs[i][1])
	}
	return all
}
