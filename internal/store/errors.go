package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/berth/berth/internal/home"
)

// Trouble is what is wrong with a database that needs a person.
type Trouble int

// The troubles.
const (
	Full    Trouble = iota + 1
	Failing         // its disk gives errors, which is all that SQLite tells of a quota
	Damaged
	Newer
)

// Error is a trouble. It says where that is, and what to do.
type Error struct {
	Trouble  Trouble
	Database string // a path, or a URL with no password
	Cause    error
}

func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) Error() string {
	const unharmed = "Nothing that was acknowledged is lost"
	switch {
	case e.Trouble == Full:
		return fmt.Sprintf("the disk of %s is full; make room there. %s", e.Database, unharmed)
	case e.Trouble == Failing:
		return fmt.Sprintf("the disk of %s fails (%v); see that it works, and is within its quota. %s", e.Database, e.Cause, unharmed)
	case e.Trouble == Newer:
		return fmt.Sprintf("%s is from a newer berth (%v), and is left as it is; upgrade berth", e.Database, e.Cause)
	case isURL(e.Database):
		return fmt.Sprintf("%s is damaged (%v); stop the servers, and use berth restore to put a backup into a new database", e.Database, e.Cause)
	}
	return fmt.Sprintf("%s is damaged (%v), and is left as it is; run berth stop, move it aside with its -wal and -shm files, "+
		"and then use berth restore, or start afresh", e.Database, e.Cause)
}

// damage is what Berth finds wrong, where the database gives no error.
type damage struct{ error }

// newerFormat is the version of a schema that this program has no migration for.
type newerFormat struct{ have, want int64 }

func (n newerFormat) Error() string {
	return fmt.Sprintf("it has format %d, and this one reads up to %d", n.have, n.want)
}

// explain returns an *Error for a trouble, and any other error as it is.
func (s *Store) explain(err error) error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	e := &Error{Database: s.path, Cause: err}
	if bad, ok := errors.AsType[damage](err); ok {
		e.Trouble, e.Cause = Damaged, bad
	} else if errors.As(err, new(newerFormat)) {
		e.Trouble = Newer
	} else if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		e.Trouble = postgresTroubles[said.Code]
	} else if said, ok := errors.AsType[*sqlite.Error](err); ok {
		if e.Trouble, e.Cause = sqliteTrouble(said.Code()), said; e.Trouble == Damaged {
			s.spoilt.Store(e)
		}
	} else if home.NoRoom(err) {
		e.Trouble = Full
	}
	if e.Trouble == 0 {
		return err
	}
	return e
}

// failed is explain for an error that must name the database in any case.
func (s *Store) failed(doing string, err error) error {
	if known, ok := errors.AsType[*Error](s.explain(err)); ok {
		return known
	}
	return fmt.Errorf("%s %s: %w", doing, s.path, err)
}

var postgresTroubles = map[string]Trouble{"53100": Full, "58030": Failing, "XX001": Damaged, "XX002": Damaged}

func sqliteTrouble(code int) Trouble {
	switch primary := code & 0xff; {
	case primary == codes.SQLITE_FULL, code == codes.SQLITE_IOERR_SHMSIZE:
		return Full
	case primary == codes.SQLITE_IOERR:
		return Failing
	case primary == codes.SQLITE_CORRUPT, primary == codes.SQLITE_NOTADB:
		return Damaged
	}
	return 0
}

// Passing reports whether an error is one of a database that is out of reach, or is changing hands.
func Passing(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.HasPrefix(said.Code, "08") || strings.HasPrefix(said.Code, "57") || said.Code == "25P03"
	}
	return network || connecting || pgconn.SafeToRetry(err) || slices.ContainsFunc(cutShort, func(e error) bool { return errors.Is(err, e) })
}

// cutShort are the errors of a statement whose connection or whose lead went away under it.
var cutShort = []error{ErrDeposed, pgconn.ErrConnClosed, driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, io.ErrUnexpectedEOF, context.Canceled}
