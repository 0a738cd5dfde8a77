package testbed

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Blocks lie below the ports that the kernel hands out, so no outgoing connection takes one while
// its daemon is down.
const (
	firstPort = 10_000
	blockSize = 200
	blocks    = 50
)

// A portBlock is a range of loopback ports. Listening on the first claims the others against every
// testbed on this machine, and the claim ends with the process.
type portBlock struct {
	claim       net.Listener
	first, last int // those that are free for use
}

func claimPorts() (*portBlock, error) {
	for _, i := range rand.Perm(blocks) {
		base := firstPort + i*blockSize
		claim, err := listen(base)
		if err != nil {
			continue
		}
		if b := (&portBlock{claim: claim, first: base + 1, last: base + blockSize - 1}); b.free() {
			return b, nil
		}
		claim.Close()
	}
	return nil, errors.New("no block of loopback ports is free")
}

// Address returns an address on loopback that stays the test's own, also while nothing listens there.
func Address(tb testing.TB) string {
	tb.Helper()
	b, err := claimPorts()
	must(tb, err)
	tb.Cleanup(b.release)
	return "127.0.0.1:" + strconv.Itoa(b.first)
}

func (b *portBlock) free() bool {
	for port := b.first; port <= b.last; port++ {
		l, err := listen(port)
		if err != nil {
			return false
		}
		l.Close()
	}
	return true
}

func (b *portBlock) release() { b.claim.Close() }

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
}
