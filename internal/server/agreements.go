package server

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/model"
)

// AgreementPath is the input of the routes under /agreements/{id}.
type AgreementPath struct {
	ID string `path:"id" example:"a17" doc:"Its own, or that of its job, its slot or one of its contracts"`
}

func (s *server) agreementRoutes(api huma.API) {
	route(api, operation(http.MethodGet, "/agreements", "listAgreements", "List agreements, newest first"), s.listAgreements)
	route(api, operation(http.MethodGet, "/agreements/{id}", "getAgreement", "Show an agreement, with its contracts and violations"),
		func(ctx context.Context, in *AgreementPath) (client.Agreement, error) {
			return s.daemon.Agreement(ctx, owner(ctx), in.ID)
		})
	route(api, operation(http.MethodPost, "/agreements/{id}/renegotiate", "renegotiate", "Quote what can be had in place of an agreement that is at risk or violated"),
		func(ctx context.Context, in *AgreementPath) (client.Renegotiation, error) {
			return s.daemon.Renegotiate(ctx, owner(ctx), in.ID)
		})
	route(api, operation(http.MethodGet, "/usage", "getUsage", "Sum the ledger"), s.usage)
}

func (s *server) listAgreements(ctx context.Context, in *struct {
	States []string `query:"state" enum:"pending,refused,active,fulfilled,violated,cancelled" doc:"Default: all but refused"`
	Whose
	Before string `query:"before" doc:"The next of the page before"`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}) (client.AgreementList, error) {
	f, err := filter(owner(ctx), in.States, Page{Before: in.Before, Limit: in.Limit}, model.ParseAgreementID)
	if err != nil {
		return client.AgreementList{}, err
	}
	return s.daemon.Agreements(ctx, f)
}

func (s *server) usage(ctx context.Context, in *struct {
	By      []string  `query:"by" doc:"Any of user, project, site and queue, and one of day, week and month; default: site"`
	User    string    `query:"user" doc:"For an operator; default: everybody"`
	Project string    `query:"project"`
	Site    string    `query:"site" doc:"A site, or a pool of hosts"`
	Since   time.Time `query:"since" doc:"Ended then or later"`
	Until   time.Time `query:"until" doc:"Ended before then"`
	Zone    string    `query:"zone" doc:"Whose clocks the periods go by; default: the broker's"`
}) (client.Usage, error) {
	if p := auth.From(ctx); p.Role != auth.Operator {
		in.User = p.User
	} else if in.User == model.Anyone {
		in.User = ""
	}
	return s.daemon.Usage(ctx, client.UsageOptions{By: in.By, User: in.User, Project: in.Project, Site: in.Site, Since: in.Since, Until: in.Until, Zone: in.Zone})
}
