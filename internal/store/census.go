package store

import (
	"context"
	"database/sql"

	"github.com/berth/berth/internal/model"
)

// CountJobs counts an owner's jobs, or with [model.Anyone] everybody's. An array counts once.
func (s *Store) CountJobs(ctx context.Context, owner string) (map[model.JobState]int, error) {
	c := owned(owner, `NOT holder AND parent = 0`)
	counts := map[model.JobState]int{}
	err := eachRow(ctx, s.reader, `SELECT state, count(*) FROM jobs WHERE `+c.String()+` GROUP BY state`, c.args, func(rows *sql.Rows) error {
		var state model.JobState
		var n int
		err := rows.Scan(&state, &n)
		counts[state] = n
		return err
	})
	return counts, err
}

// CountAgreements counts all owners' agreements whose slots are still in use.
func (s *Store) CountAgreements(ctx context.Context) (map[model.AgreementState]int, error) {
	slots, err := records[model.Slot](ctx, s.reader, `SELECT record FROM slots WHERE timed
		AND EXISTS (SELECT 1 FROM jobs WHERE slot = slots.id AND NOT settled AND holder = booked AND parent = 0)`)
	counts := map[model.AgreementState]int{}
	for _, slot := range slots {
		counts[slot.AgreementState()]++
	}
	return counts, err
}

// CountLetters counts the notifications that have yet to be delivered.
func (s *Store) CountLetters(ctx context.Context) (n int, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT count(*) FROM outbox`).Scan(&n)
	return n, err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	var epoch int64
	return s.reader.QueryRowContext(ctx, `SELECT epoch FROM broker`).Scan(&epoch)
}
