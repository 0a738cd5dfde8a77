package server_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/berth/berth/client"
)

func TestAPeerIgnoresRepeatsAndRemembersWithdrawals(t *testing.T) {
	b, ctx := brokerWith(t, "sites: [{name: desk, kind: local, cores: 1, open_to: [next-door]}, {name: own, kind: local, cores: 8}]"), t.Context()
	peer := b.as(t, "next-door", "peer")
	offer, err := peer.PeerOffer(ctx)
	if must(t, err); offer.Lent.Cores != 1 {
		t.Errorf("it lends %+v", offer.Lent)
	}
	hand := func(tag, by, command string) (client.Handover, error) {
		spec := fmt.Sprintf(`{"command": ["sh", "-c", %q], "sites": ["own"], "origin": {"global": "a.j1", "route": [%q]}}`, command, by)
		return peer.HandOver(ctx, client.Handing{Tag: tag, Spec: json.RawMessage(spec)})
	}
	withdraw := func(tag string, want client.Withdrawal) {
		t.Helper()
		if got, err := peer.Withdraw(ctx, tag); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", tag, got, err)
		}
	}
	refusal(t, second(hand("loop", offer.Name, "true")), 400, "at this broker already")
	withdraw("late", client.Withdrawal{})
	refusal(t, second(hand("late", "a", "true")), 400, "withdrawn")

	first, err := hand("first", "a", "sleep 600")
	must(t, err)
	if again, err := hand("first", "a", "sleep 600"); err != nil || again.ID != first.ID {
		t.Errorf("a repeat gave %+v, %v", again, err)
	}
	for first.State != client.Running {
		first, err = peer.Handover(ctx, "first", client.Pending)
		must(t, err)
	}
	must(t, second(hand("behind", "a", "true")))
	withdraw("behind", client.Withdrawal{Known: true})
	withdraw("first", client.Withdrawal{Known: true, Claimed: true})

	must(t, second(peer.Cancel(ctx, first.ID)))
	must(t, second(peer.Wait(ctx, first.ID)))
	for pruned := (client.Pruned{}); len(pruned.Jobs) == 0; must(t, err) {
		pruned, err = peer.Prune(ctx, client.PruneOptions{IDs: []string{first.ID}})
	}
	withdraw("first", client.Withdrawal{Claimed: true})
	refusal(t, second(hand("first", "a", "true")), 400, "here before")
}
