package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

// daily returns a request that repeats, from an hour on.
func (h *rig) daily() model.Spec {
	spec := h.at(time.Hour)
	spec.Repeat = &model.Recurrence{Every: model.Day, Zone: "UTC", First: spec.Window.Earliest}
	return spec
}

func TestASeriesThatNoQueueCanServeMissesOneOccurrenceAtATime(t *testing.T) {
	for name, waitFor := range map[string]string{"a job": "", "a tenant": "/input"} {
		t.Run(name, func(t *testing.T) {
			h := slotRig(t, "a")
			spec := h.daily()
			spec.Sites, spec.WaitFor = []string{"a"}, waitFor
			h.submit(spec)
			h.settings.Sites = h.settings.Sites[1:]
			h.restart(false)
			want(h, "slots", len(h.disk.Slots), 2)
			want(h, "the odds of the second", h.slot(2).Promise.Probability, 0)

			h.until(h.slot(2).Start)
			want(h, "the second", h.slot(2).State, model.SlotMissed)
			want(h, "its reason names the site", strings.Contains(h.slot(2).Reason, "--site"), true)
			want(h, "slots", len(h.disk.Slots), 3)
		})
	}
}

// The next occurrence may have been handed to a site since the backup, and would then run twice.
func TestARestoreEndsASeries(t *testing.T) {
	h := slotRig(t, "a")
	spec := h.daily()
	spec.Unattended = true
	id := h.submit(spec)
	h.now = h.now.Add(3 * model.Day)
	h.restart(true)
	want(h, "the job", h.job(id).State, model.JobLost)
	want(h, "slots", len(h.disk.Slots), 1)
}
