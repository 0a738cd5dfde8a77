package relay

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

// writes keeps each write apart.
type writes [][]byte

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, slices.Clone(p))
	return len(p), nil
}

func framed(pieces ...[]byte) (frames writes) {
	w := frameWriter{w: &frames}
	for _, piece := range pieces {
		_, _ = w.Write(piece) // writes can't fail
	}
	return frames
}

func unframe(stream []byte) ([]byte, error) {
	return io.ReadAll(newFrameReader(iotest.HalfReader(bytes.NewReader(stream))))
}

func TestFramesSurviveNoiseBetweenThem(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	some := func(most int) []byte {
		p := make([]byte, random.IntN(most))
		_, _ = source.Read(p)
		return p
	}
	for round := range 200 {
		// A job may print the relay's own frames.
		pieces := [][]byte{some(3 * frameSize), framed(some(100), []byte("x"))[0], some(10), make([]byte, frameSize-frameHeader)}
		var stream []byte
		for _, frame := range framed(pieces...) {
			if len(frame) > frameSize {
				t.Fatalf("a write of %d bytes may be split by a pipe", len(frame))
			}
			noise := [][]byte{nil, some(50), []byte("Broadcast 31337\n"), []byte(frameMagic), []byte(frameMagic + "\x00\x00\x00\x00\x00\x00\x00\x09")}
			stream = slices.Concat(stream, noise[random.IntN(len(noise))], frame)
		}
		if got, err := unframe(append(stream, "logout\n"...)); err != nil || !bytes.Equal(got, slices.Concat(pieces...)) {
			t.Fatalf("round %d: read %d bytes of %d: %v", round, len(got), len(slices.Concat(pieces...)), err)
		}
	}
}

func TestADamagedFrameIsNeverPassedOver(t *testing.T) {
	for at := range frameHeader + len("second") {
		frames := framed([]byte("first"), []byte("second"), make([]byte, 1000))
		frames[1][at] ^= 1
		if got, err := unframe(slices.Concat(frames...)); string(got) != "first" || !errors.Is(err, errFrameLost) {
			t.Errorf("with byte %d damaged, read %.20q: %v", at, got, err)
		}
	}
}

func TestTheSequenceWrapsAround(t *testing.T) {
	pieces := slices.Repeat([][]byte{{'x'}}, 1<<16+10)
	if got, err := unframe(slices.Concat(framed(pieces...)...)); err != nil || len(got) != len(pieces) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(pieces), err)
	}
}
