package daemon

import (
	"path/filepath"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/config"
)

// Policy returns the URLs and paths that the broker may use for an owner, by the settings as they are now.
func (d *Daemon) Policy(owner string) allow.Policy {
	rules := d.inForce.Load().Allow
	rules.Own = []string{d.home.State, filepath.Dir(d.home.ConfigFile), d.depot.Dir}
	return rules.For(owner)
}

// enforce makes the settings known to what runs beside the loop.
func (d *Daemon) enforce(settings config.Config) { d.inForce.Store(&settings) }
