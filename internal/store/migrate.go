package store

import (
	"context"
	"embed"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	dialect := goose.DialectSQLite3
	if s.postgres {
		dialect, files = goose.DialectPostgres, translated{files}
	}
	provider, err := goose.NewProvider(dialect, s.writer, files)
	if err != nil {
		return err
	}
	have, want, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case have > want:
		return checkFormat(have)
	case have < want && s.postgres:
		if _, err := s.writer.ExecContext(ctx, postgresFunctions); err != nil {
			return err
		}
	}
	_, err = provider.Up(ctx)
	return err
}

// checkFormat refuses a version of the schema that is beyond the migrations, which are numbered from 1.
func checkFormat(have int64) error {
	files, err := migrations.ReadDir("migrations")
	if want := int64(len(files)); err == nil && have > want {
		return newerFormat{have, want}
	}
	return err
}
