package forecast

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
)

// patched returns saved data with some bytes replaced, and a checksum that hides it. Below zero, at counts from the end.
func patched(data []byte, at int, patch []byte) []byte {
	body := slices.Clone(data[:len(data)-crc32.Size])
	copy(body[(at%len(body)+len(body))%len(body):], patch)
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

// FuzzSavedState checks that a site or weights that load can be used, and saved and loaded again. It patches
// good data, which is too large to be a seed.
func FuzzSavedState(f *testing.F) {
	s, listed := crowded(5)
	good := marshal(f, s)
	f.Add(0, []byte{})
	f.Add(len(siteMagic)+20, []byte{1})
	f.Add(-100, []byte{0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, at int, patch []byte) {
		var w Weights
		if w.UnmarshalBinary(patched(shippedWeights, at, patch)) == nil && !finite(w.net[:]) {
			t.Error("the weights are not finite")
		}
		var s Site
		if s.UnmarshalBinary(patched(good, at, patch)) != nil {
			return
		}
		if err := new(Site).UnmarshalBinary(marshal(t, &s)); err != nil {
			t.Errorf("it does not load again: %v", err)
		}
		s.Forecast(t0, ask(16, 0))
		s.Observe(t0, listed)
	})
}
