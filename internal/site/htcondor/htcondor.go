// Package htcondor drives an HTCondor pool through its own commands, here or over ssh. Pilots are jobs
// of the vanilla universe, and so have one machine each.
package htcondor

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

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

var listStart = regexp.MustCompile(`(?m)^\[\s*[{\]]`)

// ads runs a query for some attributes. It also returns when that ended, by the site's clock.
func ads[Ad jobAd | slotAd](ctx context.Context, d *Driver, attributes string, argv ...string) ([]Ad, time.Time, error) {
	out, err := d.Run(ctx, command.Timeout, append(argv, "-json", "-attributes", attributes))
	if err != nil {
		return nil, out.At, err
	}
	list, err := readAds[Ad](out.Stdout)
	if err != nil {
		err = fmt.Errorf("%s printed a list that can't be read: %w", argv[0], err)
	}
	return list, out.At, err
}

// readAds finds the list among what a site's wrapper may print. For no ads, HTCondor prints nothing at all.
func readAds[Ad jobAd | slotAd](text string) (list []Ad, err error) {
	if at := listStart.FindStringIndex(text); at != nil {
		err = json.NewDecoder(strings.NewReader(text[at[0]:])).Decode(&list)
	}
	return list, err
}

// Users set their jobs' attributes, to expressions and to values of any type. Those read as zero, so that
// nobody's job can spoil a listing.
type (
	number int64
	text   string
)

func (n *number) UnmarshalJSON(data []byte) error {
	var f float64
	if json.Unmarshal(data, &f) == nil && f > 0 {
		*n = number(min(f, 1<<32))
	}
	return nil
}

func (t *text) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, (*string)(t))
	return nil
}

var notThere = regexp.MustCompile(`(?i)not found|Couldn't find|already marked for removal`)

// Cancel implements [site.Driver].
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	out, err := d.Run(ctx, command.Timeout, []string{"condor_rm", h.ID})
	if out.Code == 1 && notThere.MatchString(out.Stdout+out.Stderr) {
		return nil
	}
	return err
}
