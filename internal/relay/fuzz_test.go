package relay

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

// FuzzFrames checks that noise before a frame never changes what is read, though it may cut it short.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("payload"), []byte("Welcome\n"))
	f.Add(framed([]byte("x"))[0], []byte(frameMagic+"\x00\x00\x00\x00\x00\x00\x00\x09"))
	f.Fuzz(func(t *testing.T, payload, noise []byte) {
		if got, err := unframe(slices.Concat(noise, make([]byte, frameSize))); len(got) > 0 || err != nil {
			return // it has a frame of its own
		}
		var stream []byte
		for _, frame := range framed(payload, payload) {
			stream = slices.Concat(stream, noise, frame)
		}
		// Noise that looks like a header holds up what follows until a frame's worth has come.
		got, err := unframe(slices.Concat(stream, make([]byte, frameSize)))
		if want := slices.Concat(payload, payload); !bytes.Equal(got, want) && (!errors.Is(err, errFrameLost) || !bytes.HasPrefix(want, got)) {
			t.Errorf("read %q, want %q: %v", got, want, err)
		}
	})
}
