package server_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/client"
)

func TestAnOfferIsPostedAsXML(t *testing.T) {
	b := newBroker(t)
	example, err := os.ReadFile("../../examples/offer.xml")
	must(t, err)
	offer := client.OfferDocument{XML: example, SubmitDir: b.dir, Key: "once"}
	for range 2 {
		booking, err := b.TakeOffer(t.Context(), offer)
		must(t, err)
		if booking.Job == nil || *booking.Job != "j1" {
			t.Fatalf("got %+v, want j1", booking)
		}
	}
	if job := b.wait(t, "j1"); job.State != client.Succeeded {
		t.Errorf("the example %s", job.State)
	}

	_, err = b.TakeOffer(t.Context(), client.OfferDocument{XML: []byte("#!/bin/sh\ntrue\n"), File: "script"})
	if problem, ok := errors.AsType[*client.Error](err); !ok || problem.Type != client.ProblemInvalid || !strings.Contains(problem.Detail, "not XML") {
		t.Errorf("a script as an offer: got %v", err)
	}
}
