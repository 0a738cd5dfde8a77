package daemon

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/model"
)

func TestIDRanges(t *testing.T) {
	a := &model.Array{IDs: []model.IDRange{{First: 0, Last: 9, Step: 3}, {First: 20, Last: 20, Step: 1}, {First: 30, Last: 999, Step: 1}}}
	for want, tasks := range map[string]model.Tasks{
		"": nil, "0,6-9:3,20,30-31": {{From: 0, To: 1}, {From: 2, To: 7}}, "999": {{From: 974, To: 975}},
	} {
		if got := idRanges(a, tasks); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	var scattered model.Tasks
	for p := 0; p < a.Len(); p += 2 {
		scattered.Add(model.Span{From: p, To: p + 1})
	}
	if got := idRanges(a, scattered); strings.Count(got, ",") != maxRanges || !strings.HasSuffix(got, "...") {
		t.Errorf("a long list is %q", got)
	}
}
