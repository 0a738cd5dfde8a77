// Package htcondor drives an HTCondor pool through its own commands, here or over ssh. Pilots are jobs
// of the vanilla universe, and so have one machine each.
package htcondor

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// partition is the name of the only one: HTCondor has no queues.
const partition = "pool"

// Driver implements [site.Driver].
type Driver struct {
	command.Runner
	user atomic.Pointer[string] // the Owner of the user's jobs, once it has been asked for
}

// New returns a driver for the site.
func New(settings config.Site, l *link.Link) *Driver {
	return &Driver{Runner: command.Runner{Site: settings, Link: l, Manners: manners}}
}

// Any _CONDOR_ variable overrides a setting. Only those that HTCondor gives to a job are dropped.
var manners = command.Manners{
	Inherited: []string{
		"_CONDOR_JOB_", "_CONDOR_MACHINE_AD=", "_CONDOR_SCRATCH_DIR=", "_CONDOR_SLOT", "_CONDOR_ANCESTOR_", "_CONDOR_CHIRP_",
		"_CONDOR_Assigned", "_CONDOR_WRAPPER_", "CONDOR_INHERIT=", "CONDOR_PRIVATE_INHERIT=", "BATCH_SYSTEM=",
	},
	Locators: []string{"CONDOR_CONFIG"},
}

func (d *Driver) owner(ctx context.Context) (string, error) {
	if name := d.user.Load(); name != nil {
		return *name, nil
	}
	out, err := d.Query(ctx, command.Timeout, "condor_config_val", "USERNAME")
	if err != nil {
		return "", err
	}
	out = strings.TrimSpace(out)
	name := out[strings.LastIndexByte(out, '\n')+1:]
	d.user.Store(&name)
	return name, nil
}

// notThere is what the queue says of the job itself. Much else may be "not found" on the way there.
var notThere = regexp.MustCompile(`Job \d+\.\d+ (not found|already marked for removal)|Couldn't find/remove all jobs in cluster \d+`)

// Cancel implements [site.Driver].
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	out, err := d.Run(ctx, command.Timeout, []string{"condor_rm", h.ID})
	if out.Code == 1 && notThere.MatchString(out.Stdout+out.Stderr) {
		return nil
	}
	return err
}
