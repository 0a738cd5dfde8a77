package server_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/client"
)

func slotIDs(b client.Booking) (ids []string) {
	for _, slot := range b.Slots {
		ids = append(ids, slot.ID)
	}
	return ids
}

// twoSlots is a booking that makes no bid while a test lasts.
func twoSlots() client.JobSpec {
	const file = `two = ClusterOf (a) [2] <2036-01-05 10:00, 1h> { a = [] } LowBW ClusterOf (b) [1] <2036-01-05 11:00, 1h> { b = [] }`
	return client.JobSpec{Script: &client.Script{Name: "two.vgdl", Content: []byte(file)}, SubmitDir: "/", BestEffort: true}
}

func TestBookingsWithOneKeyOrOneQuoteAreOne(t *testing.T) {
	b, spec := newBroker(t), twoSlots()
	spec.Key = "once"
	quote, err := b.Quote(t.Context(), spec)
	must(t, err)
	for _, tt := range []struct {
		book func() (client.Booking, error)
		want []string
	}{
		{func() (client.Booking, error) { return b.Book(t.Context(), spec) }, []string{"s1", "s2"}},
		{func() (client.Booking, error) { return b.Accept(t.Context(), quote.ID) }, []string{"s3", "s4"}},
	} {
		var together sync.WaitGroup
		for range 10 {
			together.Go(func() {
				if got, err := tt.book(); err != nil || !slices.Equal(slotIDs(got), tt.want) {
					t.Errorf("got %v, %v; want %v", slotIDs(got), err, tt.want)
				}
			})
		}
		together.Wait()
	}

	// A job with the same key is another thing, and is never given a holder's id.
	job := b.shell("true")
	job.Key = spec.Key
	if id := b.submit(t, job); b.wait(t, id).Slot != "s5" {
		t.Errorf("the job is %s", id)
	}
	page, err := b.Slots(t.Context(), client.SlotListOptions{Limit: 3})
	must(t, err)
	rest, err := b.Slots(t.Context(), client.SlotListOptions{Before: *page.Next})
	if err != nil || len(page.Slots) != 3 || page.Slots[0].ID != "s4" || len(rest.Slots) != 1 || rest.Next != nil {
		t.Errorf("got the pages %+v and %+v, %v", page, rest, err)
	}
}

func TestARepeatedBookingIsAnsweredOnceItsTimeHasPassed(t *testing.T) {
	b := newBroker(t)
	spec := client.JobSpec{At: time.Now().Add(time.Hour), TimeS: 60, BestEffort: true, SubmitDir: "/", Key: "once"}
	must(t, second(b.Book(t.Context(), spec)))
	spec.At = time.Now().Add(-time.Second)
	if got, err := b.Book(t.Context(), spec); err != nil || !slices.Equal(slotIDs(got), []string{"s1"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnOfferCanBeAccepted(t *testing.T) {
	b, spec := newBroker(t), twoSlots()
	spec.BestEffort, spec.Confidence = false, 0.9999999
	_, err := b.Book(t.Context(), spec)
	problem, ok := errors.AsType[*client.Error](err)
	if !ok || problem.Type != client.ProblemOdds || problem.Status != 409 || *problem.Probability <= 0 || len(problem.Offers) == 0 {
		t.Fatalf("got %#v", err)
	}
	offer := problem.Offers[len(problem.Offers)-1]
	booking, err := b.Accept(t.Context(), offer.Quote.ID)
	must(t, err)
	if offer.Change != "lower-odds" || !slices.Equal(slotIDs(booking), []string{"s1", "s2"}) || *booking.Slots[1].Promise.Confidence >= spec.Confidence {
		t.Errorf("the offer %+v became %+v", offer, booking)
	}
}

func TestASlotIsWatchedUntilItIsAcquired(t *testing.T) {
	b := newBroker(t)
	booking, err := b.Book(t.Context(), client.JobSpec{Cores: 8, TimeS: 60, SubmitDir: "/"})
	must(t, err)
	id := booking.Slots[0].ID
	if slot, err := b.WaitSlot(t.Context(), id); err != nil || !slot.State.Acquired() || *slot.Site != "bench" {
		t.Errorf("got %+v, %v", slot, err)
	}
	must(t, second(b.Release(t.Context(), id)))
	var last client.Slot
	for last, err = range b.WatchSlot(t.Context(), id) {
		must(t, err)
	}
	if last.State != client.SlotReleased {
		t.Errorf("the watch ended with %+v", last)
	}
}
