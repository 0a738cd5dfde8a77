package config

import (
	"strings"

	"github.com/berth/berth/internal/format/yamldoc"
)

// decodeDatabase does not quote a wrong value, which may hold a password.
func (d *document) decodeDatabase(key string, n *yamldoc.Node) error {
	if !strings.HasPrefix(n.Text, "postgres://") && !strings.HasPrefix(n.Text, "postgresql://") {
		return yamldoc.ErrorAt(n.Line, "%s: want a URL such as postgres://berth@db.example.org/berth, or leave it out for SQLite", key)
	}
	d.Database = n.Text
	return nil
}
