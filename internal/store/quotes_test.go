package store

import (
	"errors"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func TestQuotesAreTheirOwnersAndAreForgottenWithoutReusingAnID(t *testing.T) {
	onBoth(t, func(t *testing.T, path string) {
		s, _ := lead(t, path)
		now := time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)
		quote := &model.QuotedOrder{Order: model.Order{Job: &model.Spec{Name: "é☃"}}, Key: "k", ExpiresAt: now.Add(time.Minute)}
		first, err := s.AddQuote(t.Context(), now, "ann", quote)
		must(t, err)
		got, err := s.Quote(t.Context(), "ann", first)
		must(t, err)
		same(t, quote, got)
		if _, err := s.Quote(t.Context(), "bob", first); !errors.Is(err, model.ErrNotFound) {
			t.Errorf("asking for another's quote gave %v", err)
		}

		now = now.Add(2 * keepQuotes)
		second, err := s.AddQuote(t.Context(), now, "ann", &model.QuotedOrder{ExpiresAt: now})
		must(t, err)
		same(t, first+1, second)
		if _, err := s.Quote(t.Context(), "ann", first); !errors.Is(err, model.ErrNotFound) {
			t.Errorf("asking for an old quote gave %v", err)
		}
	})
}
