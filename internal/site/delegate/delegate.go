// Package delegate makes a site of a service that is handed whole jobs. It tells the broker of each job in the
// records that a pilot would have written.
package delegate

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
)

// Service is a driver whose Submit hands the job over. It knows a job by its bid's tag, and has errors that are faults.
type Service interface {
	site.Driver
	// Send sends the job's inputs ahead, and returns where they are.
	Send(ctx context.Context, bid *model.Bid, spec *model.Spec) (folder string, err error)
	// Status returns what has become of the job. With a last one, it first waits a while for a change.
	Status(ctx context.Context, bid *model.Bid, last *Status) (Status, error)
	// Withdraw is that of [site.Courier].
	Withdraw(ctx context.Context, bid *model.Bid) (claimed bool, err error)
	// CopyLogs brings the job's output here. With follow it may go on until the job has ended.
	CopyLogs(ctx context.Context, bid *model.Bid, s Status, follow bool) error
	// Results saves the job's results in a folder.
	Results(ctx context.Context, bid *model.Bid, spec *model.Spec, s Status, dir string) (model.Delivery, error)
	// Drop removes the job's files there.
	Drop(ctx context.Context, bid *model.Bid) error
}

// Status is what has become of a job. Its times are on the broker's clock.
type Status struct {
	ID        string // empty if the service does not know the job
	State     string // as the service has it
	Where     string
	StartedAt time.Time // zero if it has not
	EndedAt   time.Time // zero if it has not
	Result    *model.Result
	Reason    string // why it ended with no result
	Bill      *model.Bill
}

// Token returns the bearer token for a site: its user's own, or else the one in its file.
func Token(s config.Site) (string, error) {
	if id := s.Identity; id != nil {
		if id.Err != nil {
			return "", model.Faultf(model.FaultNeedsLogin, "%v", id.Err)
		}
		return id.Token, nil
	}
	if s.TokenFile == "" {
		return "", nil
	}
	text, err := os.ReadFile(s.TokenFile)
	if err != nil {
		return "", model.Faultf(model.FaultUnreachable, "token_file: %v", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), nil
}

// Open returns the site. It follows bids until ctx ends.
func Open(ctx context.Context, settings config.Site, service Service, shared courier.Shared) site.Site {
	return site.Site{Driver: service, Courier: &carrier{Shared: shared, ctx: ctx, site: settings, service: service, followed: map[model.BidID]func(){}}}
}

type carrier struct {
	courier.Shared
	ctx     context.Context
	site    config.Site
	service Service

	mu       sync.Mutex
	followed map[model.BidID]func()
}

func (*carrier) Grant(context.Context, *model.Bid, model.GrantID, *model.Spec) error {
	return model.Faultf(model.FaultImpossible, "the submission is the grant there")
}

func (c *carrier) Withdraw(ctx context.Context, bid *model.Bid, _ model.GrantID) (bool, error) {
	return c.service.Withdraw(ctx, bid)
}

// Dismiss cancels a job whose submission had no answer. The driver is asked to cancel any other.
func (c *carrier) Dismiss(ctx context.Context, bid *model.Bid) error {
	if bid.Handle.ID != "" || !bid.Submitted {
		return nil
	}
	s, err := c.service.Status(ctx, bid, nil)
	if err != nil || s.ID == "" {
		return err
	}
	return c.service.Cancel(ctx, model.Handle{ID: s.ID})
}
