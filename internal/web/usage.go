package web

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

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
