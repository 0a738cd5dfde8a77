package model_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestAmountsAreReadAndWrittenExactly(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0.00", "-0": "0.00", "12.5": "12.50", ".1": "0.10", "3.": "3.00", ".0": "0.00", "0.000001": "0.000001", "1.2300000000": "1.23",
		"999999999999.999999": "999999999999.999999", "1000000000000": "1000000000000.00",
	} {
		a, err := model.ParseAmount(text)
		data, _ := json.Marshal(a)
		var back model.Amount
		if err != nil || string(data) != `"`+want+`"` || json.Unmarshal(data, &back) != nil || back != a {
			t.Errorf("%q is written %s, and read back as %v (%v); want %s", text, data, back, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "such as", ".": "such as", "1,50": "no commas", "$5": "no currency", "1e3": "such as", "1.2.3": "such as", "NaN": "such as", "--1": "such as",
		"-0.01": "negative", "0.0000001": "six decimal", "1000000000000.01": "at most", "99999999999999999999": "at most",
	} {
		if a, err := model.ParseAmount(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, a, err, want)
		}
	}
}

func TestPricesRoundToTheNearestAndNeverOverflow(t *testing.T) {
	for _, c := range []struct {
		price model.Price
		usage model.Usage
		want  string
	}{
		{model.Price{CoreHour: model.One / 10, GPUHour: 2 * model.One}, model.UsageOf(3, 1, 90*time.Minute), "3.45"},
		{model.Price{CoreHour: model.One}, model.UsageOf(1, 0, 20*time.Minute), "0.333333"},
		{model.Price{CoreHour: model.One}, model.UsageOf(2, 0, 20*time.Minute), "0.666667"},
		{model.Price{CoreHour: model.One}, model.UsageOf(1, 0, -time.Hour), "0.00"},
		{model.Price{CoreHour: model.One}, model.UsageOf(1, 0, time.Hour).Minus(model.UsageOf(2, 0, time.Hour)), "0.00"},
		{model.Price{CoreHour: model.MaxAmount}, model.UsageOf(1, 0, 30*time.Minute), "500000000000.00"},
		{model.Price{CoreHour: model.MaxAmount, GPUHour: model.MaxAmount}, model.UsageOf(model.MaxCount, model.MaxCount, model.MaxDuration), model.MaxAmount.String()},
	} {
		if got := c.price.Of(c.usage).String(); got != c.want {
			t.Errorf("%+v of %+v is %s, want %s", c.price, c.usage, got, c.want)
		}
	}
}

func TestPenalties(t *testing.T) {
	for text, want := range map[string]string{"5": "5.00", "50%": "4.00", "12.5 %": "1.00", "200%": "16.00", "0%": "0.00"} {
		if p, err := model.ParsePenalty(text); err != nil || p.On(8*model.One).String() != want {
			t.Errorf("%q on 8.00 is %v (%v), want %s", text, p.On(8*model.One), err, want)
		}
	}
	for _, text := range []string{"%", "-5%", "5%%"} {
		if p, err := model.ParsePenalty(text); err == nil {
			t.Errorf("%q is read as %v", text, p)
		}
	}
}
