package server

import (
	"context"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// Page is the input that selects a page of a list.
type Page struct {
	Whose
	Name   string    `query:"name" maxLength:"1000" doc:"A glob"`
	Site   string    `query:"site" doc:"Where it ran, or runs"`
	Slot   string    `query:"slot" example:"s17"`
	Pool   string    `query:"pool"`
	Since  time.Time `query:"since" doc:"Submitted then or later"`
	Until  time.Time `query:"until" doc:"Submitted before then"`
	Before string    `query:"before" doc:"The next of the page before"`
	Limit  int       `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// filter reads a page of the things whose ids parse reads.
func filter[ID ~int64](owner string, states []string, p Page, parse func(string) (ID, error)) (f store.Filter, err error) {
	f = store.Filter{Owner: owner, States: states, Name: p.Name, Site: p.Site, Pool: p.Pool, Since: p.Since, Until: p.Until, Limit: p.Limit}
	if p.Slot != "" {
		f.Slot, err = model.ParseSlotID(p.Slot)
	}
	if p.Before != "" && err == nil {
		var before ID
		before, err = parse(p.Before)
		f.Before = int64(before)
	}
	return f, err
}

func (s *server) listJobs(ctx context.Context, in *struct {
	States []string `query:"state" enum:"pending,running,cancelling,succeeded,failed,cancelled,lost"`
	Page
}) (client.JobList, error) {
	f, err := filter(owner(ctx), in.States, in.Page, model.ParseJobID)
	if err != nil {
		return client.JobList{}, err
	}
	return s.daemon.Jobs(ctx, f)
}

func (s *server) listSlots(ctx context.Context, in *struct {
	States []string `query:"state" enum:"bound,acquired,active,released,missed,cancelled"`
	Page
}) (client.SlotList, error) {
	f, err := filter(owner(ctx), in.States, in.Page, model.ParseSlotID)
	if err != nil {
		return client.SlotList{}, err
	}
	return s.daemon.Slots(ctx, f)
}
