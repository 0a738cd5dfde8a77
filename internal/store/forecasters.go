package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/berth/berth/internal/forecast"
)

const (
	putForecaster = `INSERT INTO forecasters (site, saved_at, state) VALUES ($1, $2, $3)
		ON CONFLICT (site) DO UPDATE SET saved_at = excluded.saved_at, state = excluded.state`
	// Lead has just given the sites that are in the settings the current epoch.
	dropForecasters = `DELETE FROM forecasters WHERE saved_at < $1
		AND site NOT IN (SELECT name FROM sites JOIN broker USING (epoch))`
)

// Forecaster returns what has been learnt of a site, which may be nothing. With an error it returns a
// forecaster that starts afresh.
func (s *Store) Forecaster(ctx context.Context, site string) (*forecast.Site, error) {
	f := forecast.NewSite(forecast.Options{})
	var state []byte
	switch err := s.reader.QueryRowContext(ctx, `SELECT state FROM forecasters WHERE site = $1`, site).Scan(&state); {
	case errors.Is(err, sql.ErrNoRows):
		return f, nil
	case err != nil:
		return f, err
	}
	return f, f.UnmarshalBinary(state)
}

// SaveForecaster replaces what is kept of a site. Like Commit, it is for the store that leads.
func (s *Store) SaveForecaster(ctx context.Context, now time.Time, site string, f *forecast.Site) error {
	state, err := f.MarshalBinary()
	if err != nil {
		return err
	}
	return s.write(ctx, func(w *writer) error {
		w.fence()
		w.queue(putForecaster, site, now.Unix(), state)
		return w.err
	})
}

// DropForecasters forgets the sites that have left the settings, and were last saved before a time.
func (s *Store) DropForecasters(ctx context.Context, before time.Time) error {
	return s.write(ctx, func(w *writer) error {
		w.fence()
		w.queue(dropForecasters, before.Unix())
		return w.err
	})
}
