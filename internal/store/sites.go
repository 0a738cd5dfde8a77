package store

import (
	"context"

	"github.com/berth/berth/internal/config"
)

// Called returns the names of the sites, past and present, that a name stands for: its own, or those of a pool's machines.
func (s *Store) Called(ctx context.Context, name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	known, err := s.Sites(ctx)
	return called(known, name), err
}

func called(known []*config.Site, name string) (names []string) {
	for _, site := range known {
		if new(site.Model()).Called(name) {
			names = append(names, site.Name)
		}
	}
	return names
}

// Sites returns the settings of every site that there has been.
func (s *Store) Sites(ctx context.Context) ([]*config.Site, error) {
	return records[config.Site](ctx, s.reader, `SELECT record FROM sites ORDER BY name`)
}
