package store

import (
	"context"

	"github.com/berth/berth/internal/model"
)

// Credentials returns an owner's credentials, or with [model.Anyone] everybody's.
func (s *Store) Credentials(ctx context.Context, owner string) ([]*model.Credential, error) {
	return records[model.Credential](ctx, s.reader, `SELECT record FROM credentials WHERE $1 IN (owner, '*') ORDER BY owner, site, name`, owner)
}

// PutCredential adds or replaces a credential, along with the events and the letters that tell of it.
func (s *Store) PutCredential(ctx context.Context, c *model.Credential, told model.Records) error {
	return s.change(ctx, func(w *writer) error {
		w.queue(`INSERT INTO credentials (owner, site, name, record) VALUES ($1, $2, $3, $4)
			ON CONFLICT (owner, site, name) DO UPDATE SET record = excluded.record`, c.Owner, c.Site, c.Name, encode(w, c))
		for _, e := range told.Events {
			w.queue(putEvent, e.Owner, e.Job, encode(w, e))
		}
		w.letters(told.Letters)
		return w.err
	})
}

// DropCredential deletes a credential.
func (s *Store) DropCredential(ctx context.Context, c *model.Credential) error {
	return s.apply(ctx, `DELETE FROM credentials WHERE owner = $1 AND site = $2 AND name = $3`, c.Owner, c.Site, c.Name)
}
