// Package pbs drives OpenPBS and PBS Professional, from release 18 on, through their own commands, here
// or over ssh. It follows their manuals and captured output, and has not met a live server.
package pbs

import (
	"context"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// Driver implements [site.Driver] and [site.Reserver].
type Driver struct{ command.Runner }

// New returns a driver for the site.
func New(settings config.Site, l *link.Link) *Driver {
	return &Driver{command.Runner{Site: settings, Link: l, Manners: manners}}
}

var manners = command.Manners{
	Inherited: []string{"PBS_O_", "PBS_JOB", "PBS_ARRAY_", "PBS_NODE", "PBS_TASKNUM=", "PBS_QUEUE=", "PBS_ENVIRONMENT=", "PBS_MOMPORT=", "NCPUS="},
	Format:    []string{command.UTC},
}

// Cancel implements [site.Driver].
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	return d.remove(ctx, "qdel", h.ID)
}

var gone = regexp.MustCompile(`(?i)Unknown (Job|Reservation) Id|Job has finished`)

func (d *Driver) remove(ctx context.Context, program, id string) error {
	_, err := d.Query(ctx, command.Timeout, program, id)
	if err != nil && gone.MatchString(err.Error()) {
		return nil
	}
	return err
}

// identity is the names by which an access list may admit the user.
type identity struct {
	user   string
	groups []string
}

func (d *Driver) user(ctx context.Context) (string, error) {
	name, err := d.Query(ctx, command.Timeout, "id", "-un")
	return strings.TrimSpace(name), err
}

// admits reports whether a list such as "-ann@*,+*" lets in one of the names. The first entry that
// matches decides. Hosts are left for the server to judge.
func admits(list string, names ...string) bool {
	for entry := range strings.SplitSeq(list, ",") {
		listed := login(strings.TrimLeft(entry, "+- "))
		for _, name := range names {
			if listed == name || listed == "*" || entry == "+" {
				return !strings.HasPrefix(strings.TrimSpace(entry), "-")
			}
		}
	}
	return false
}

// login returns the user of "user@host".
func login(owner string) string {
	user, _, _ := strings.Cut(owner, "@")
	return user
}
