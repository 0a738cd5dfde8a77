package web

import (
	"net/http"

	"github.com/berth/berth/client"
)

func (v *visit) slots(w http.ResponseWriter) error {
	list, err := v.Slots(v.r.Context(), client.SlotListOptions{Filter: v.filter(), Before: v.Field("before"), Limit: pageSize})
	if err != nil {
		return err
	}
	type data struct {
		Slots []client.Slot
		Older string
	}
	return show(v, w, http.StatusOK, "slots", "Slots", "/slots", data{list.Slots, v.older(list.Next)})
}

func (v *visit) slot(w http.ResponseWriter) error {
	x, err := v.ExplainSlot(v.r.Context(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	if !x.Booked && x.Job != nil {
		return v.goTo(w, "/jobs/"+*x.Job, nil)
	}
	type data struct {
		client.SlotExplanation
		Timeline timeline
	}
	x.Events, x.Jobs = x.Events[max(len(x.Events)-4*pageSize, 0):], x.Jobs[max(len(x.Jobs)-pageSize, 0):]
	return show(v, w, http.StatusOK, "slot", "Slot "+x.ID, "/slots", data{x, v.draw(v.slotRace(x.Slot, maxOwnLanes))})
}

func (v *visit) cancelSlot(w http.ResponseWriter) error {
	slot, err := v.Release(v.r.Context(), v.r.PathValue("id"))
	return v.goTo(w, "/slots/"+slot.ID, err)
}
