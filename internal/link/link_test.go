package link

import "testing"

// A courier follows bids only over a link that is connected, and nothing else need ever call a local site.
func TestALinkOnThisMachineNeedsNoLogin(t *testing.T) {
	l := New(t.TempDir(), nil, nil)
	defer l.Close()
	if !l.Connected() {
		t.Error("a new link is not connected")
	}
}
