package mailbox

import (
	"fmt"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

func claim(t *testing.T, b Box, id model.GrantID, run int, life string) bool {
	t.Helper()
	won, err := b.Claim(id, run, life)
	if err != nil {
		t.Error(err)
	}
	return won
}

// withdraw reports whether the broker got the grant back.
func withdraw(t *testing.T, b Box, id model.GrantID) bool {
	t.Helper()
	claimed, err := b.Withdraw(id)
	if err != nil {
		t.Error(err)
	}
	return !claimed
}

// offered fails the test unless these are the offers, with so many claims each.
func offered(t *testing.T, b Box, want map[model.GrantID]int) {
	t.Helper()
	offers, err := b.Offers()
	must(t, err)
	got := map[model.GrantID]int{}
	for _, o := range offers {
		got[o.ID] = o.Claims
	}
	if !maps.Equal(got, want) {
		t.Errorf("the claims by offer are %v, want %v", got, want)
	}
}

func TestExactlyOneGetsAGrant(t *testing.T) {
	b := newBox(t)
	for id := range model.GrantID(40) {
		var winners atomic.Int32
		var rivals sync.WaitGroup
		count := func(won bool) {
			if won {
				winners.Add(1)
			}
		}
		for life := range 2 {
			rivals.Go(func() { count(claim(t, b, id, 0, fmt.Sprint("life", life))) })
		}
		rivals.Go(func() {
			must(t, b.Grant(wire.Grant{ID: id})) // as slow as a pilot's signing, so that either may win
			count(withdraw(t, b, id))
		})
		if rivals.Wait(); winners.Load() != 1 {
			t.Fatalf("%d got grant %d", winners.Load(), id)
		}
	}
}

// The second try is what NFS makes of a link whose reply was lost.
func TestAskingAgainGivesTheSameAnswer(t *testing.T) {
	b := newBox(t)
	for range 2 {
		if !claim(t, b, 1, 0, "a") || withdraw(t, b, 1) || claim(t, b, 1, 0, "b") {
			t.Error("grant 1 is not a's alone")
		}
		if !withdraw(t, b, 2) || claim(t, b, 2, 0, "a") {
			t.Error("grant 2 is not the broker's alone")
		}
	}
}

func TestOffersCountRunsAndOmitWithdrawals(t *testing.T) {
	b := newBox(t)
	withdraw(t, b, 1) // which has overtaken its grant
	for _, id := range []model.GrantID{1, 2, 12} {
		must(t, b.Grant(wire.Grant{ID: id}))
	}
	offered(t, b, map[model.GrantID]int{2: 0, 12: 0})
	if !claim(t, b, 2, 0, "a") || !claim(t, b, 2, 1, "b") || claim(t, b, 2, 1, "c") {
		t.Error("each run should go to the first that claims it")
	}
	offered(t, b, map[model.GrantID]int{2: 2, 12: 0})
}

func TestAGrantThatShowsShortIsNotOfferedYet(t *testing.T) {
	b := newBox(t)
	whole := wire.Encode(wire.Grant{ID: 1})
	must(t, os.WriteFile(b.Path("grant-1"), whole[:len(whole)-1], 0o600))
	offered(t, b, nil)
	must(t, os.WriteFile(b.Path("grant-1"), whole, 0o600))
	offered(t, b, map[model.GrantID]int{1: 0})
}

func TestAClaimThatShowsShortDecidesNothing(t *testing.T) {
	b := newBox(t)
	must(t, os.WriteFile(b.Path("claim-1"), nil, 0o600))
	if _, err := b.Withdraw(1); err == nil {
		t.Error("the withdrawal got an answer")
	}
	if won, err := b.Claim(1, 0, "a"); won || err == nil {
		t.Errorf("Claim = %v, %v", won, err)
	}
}

func TestAJournalOutweighsAPurgedClaim(t *testing.T) {
	b := newBox(t)
	claim(t, b, 1, 0, "a")
	must(t, journal(t, b, "a").Append(time.Now(), model.Record{Kind: model.RecordStarted, Grant: 1}))
	must(t, os.Remove(b.Path("claim-1")))
	if withdraw(t, b, 1) {
		t.Error("a grant whose job has started was withdrawn")
	}
}
