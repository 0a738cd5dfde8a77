package daemon

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/model"
)

// Every request becomes a spec through this file, which keeps those of users on the network away from the
// broker's own files, variables and network.

// Policy returns the URLs and paths that the broker may use for an owner, by the settings as they are now.
func (d *Daemon) Policy(owner string) allow.Policy {
	rules := d.Settings().Allow
	rules.Own = []string{d.home.State, filepath.Dir(d.home.ConfigFile), d.files, string(d.vault)}
	return rules.For(owner)
}

func (d *Daemon) readJob(owner string, in client.JobSpec, settings config.Config) (*model.Spec, []string, error) {
	if err := d.lodge(owner, &in); err != nil {
		return nil, nil, err
	}
	spec, notices, err := intake.Read(in, settings, wallTime(), d.Policy(owner))
	if err != nil {
		return nil, nil, err
	}
	return spec, notices, d.confine(owner, in, spec, settings)
}

func (d *Daemon) readBooking(owner string, in client.JobSpec, settings config.Config) (*intake.Booking, error) {
	if err := d.lodge(owner, &in); err != nil {
		return nil, err
	}
	booking, err := intake.ReadBooking(in, settings, wallTime())
	if err != nil {
		return nil, err
	}
	return booking, d.confine(owner, in, booking.Base, settings)
}

// lodge gives a request whose user is elsewhere a folder here: its upload, or else an empty one.
func (d *Daemon) lodge(owner string, in *client.JobSpec) (err error) {
	switch {
	case in.Upload != "":
		in.SubmitDir, err = d.held.Find(owner, in.Upload)
	case in.SubmitDir == "" || owner != model.LocalUser:
		in.SubmitDir = d.held.Fresh(owner)
		in.Upload = filepath.Base(in.SubmitDir)
	}
	return err
}

func (d *Daemon) confine(owner string, in client.JobSpec, spec *model.Spec, settings config.Config) error {
	if in.Upload != "" {
		spec.ResultDir, spec.SubmitEnv = d.held.Fresh(owner), nil
	}
	if name := spec.Project; name != "" {
		project, known := settings.Quotas.Projects[name]
		if limited := len(settings.Quotas.Projects) > 0 || owner != model.LocalUser; limited && !known {
			return model.Invalidf("--project %s: there is no such project; berth whoami lists yours", name)
		} else if known && !member(project, owner) {
			return fmt.Errorf("%w: you are no member of the project %s; berth whoami lists yours", auth.ErrForbidden, name)
		}
	}
	policy := d.Policy(owner)
	if spec.WaitFor != "" {
		if err := policy.Path(spec.WaitFor); err != nil {
			return model.Invalidf("--wait-for: %v", err)
		}
	}
	for _, s := range spec.Notify {
		if u, err := url.Parse(s.Target); err == nil && !strings.HasPrefix(s.Target, model.MailTo) {
			if err := policy.URL(u); err != nil {
				return model.Invalidf("--notify: %v", err)
			}
		}
	}
	return intake.Address(spec, mailName(owner), settings.SMTP)
}

func member(project model.Quota, user string) bool {
	return user == model.LocalUser || slices.Contains(project.Members, user) || slices.Contains(project.Members, model.Anyone)
}
