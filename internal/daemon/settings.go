package daemon

import (
	"context"
	"reflect"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/config"
)

// Settings returns those in force.
func (d *Daemon) Settings() *config.Config { return d.source.Current() }

// Reload takes up config.yaml if it has changed. After an error the settings stay as they were.
func (d *Daemon) Reload(ctx context.Context) error {
	err := d.source.Reload()
	if d.metrics.Reloaded(err); err != nil || d.source.Current() == d.applied.Load() {
		return err
	}
	return d.do(ctx, func(t *term, _ time.Time) error {
		settings := d.source.Current()
		if !reflect.DeepEqual(settings, d.settings) {
			d.log.Info("the settings have changed")
			d.settings, t.outdated = settings, true
		}
		d.applied.Store(settings)
		return nil
	})
}

// reload is Reload for a request. A mistake in the file is no business of a user on the network.
func (d *Daemon) reload(ctx context.Context) (config.Config, error) {
	err := d.Reload(ctx)
	if auth.From(ctx).Remote {
		err = nil
	}
	return *d.Settings(), err
}
