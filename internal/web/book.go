package web

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// booking is the form, with the quote for what it says.
type booking struct {
	Sites   []client.Site
	Quote   *client.Quote
	Trouble string
	Offers  []client.Offer
}

func (v *visit) bookingForm(w http.ResponseWriter) error { return v.showBooking(w, booking{}) }

func (v *visit) showBooking(w http.ResponseWriter, b booking) error {
	list, err := v.Sites(v.r.Context(), false)
	if b.Sites = list.Sites; err != nil {
		return err
	}
	return show(v, w, http.StatusOK, "book", "Book a slot", "/book", b)
}

// request reads the form.
func (v *visit) request() (spec client.JobSpec, err error) {
	spec.Name, spec.Zone = v.Field("name"), v.zoneName()
	if spec.Cores, err = strconv.Atoi(v.Field("cores")); err != nil || spec.Cores < 1 {
		return spec, errors.New("cores: want a whole number, 1 or more")
	}
	length, err := model.ParseDuration(v.Field("time"))
	if spec.TimeS = length.Seconds(); err != nil {
		return spec, fmt.Errorf("length: %w", err)
	}
	when, err := model.ParseTime(v.Field("when"), v.Now, v.Now)
	if err != nil {
		return spec, fmt.Errorf("time: %w", err)
	}
	if v.Field("edge") == "by" {
		spec.By = when
	} else {
		spec.At = when
	}
	if site := v.Field("site"); site != "" {
		spec.Sites = []string{site}
	}
	spec.Confidence, _ = strconv.ParseFloat(v.Field("confidence"), 64) // or else the broker's own
	return spec, nil
}

func (v *visit) quote(w http.ResponseWriter) error {
	var b booking
	spec, err := v.request()
	if err == nil {
		var quote client.Quote
		if quote, err = v.Quote(v.r.Context(), spec); err == nil {
			b.Quote = &quote
		}
	}
	if problem, ok := errors.AsType[*client.Error](err); ok {
		b.Offers = problem.Offers
	}
	if err != nil {
		b.Trouble = err.Error()
	}
	return v.showBooking(w, b)
}

func (v *visit) accept(w http.ResponseWriter) error {
	booked, err := v.Accept(v.r.Context(), v.r.PathValue("id"))
	if err != nil || len(booked.Slots) == 0 {
		return v.goTo(w, "/jobs", err)
	}
	return v.goTo(w, "/slots/"+booked.Slots[0].ID, nil)
}
