package relay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// The relay shares its standard output with whatever the login scripts left running. So it writes in
// frames small enough for a pipe to keep whole, and the reader skips all that is not a frame:
//
//	magic (4)  checksum of the rest (4)  sequence (2)  length (2)  payload
const (
	frameMagic  = "\xf5Bth"
	frameHeader = 12
	frameSize   = 4096 // PIPE_BUF on Linux
)

var errFrameLost = errors.New("part of the relay's output was lost")

type frameWriter struct {
	w     io.Writer
	seq   uint16
	frame [frameSize]byte
}

func (f *frameWriter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); f.seq++ {
		n := copy(f.frame[frameHeader:], p[sent:])
		frame := f.frame[:frameHeader+n]
		copy(frame, frameMagic)
		binary.BigEndian.PutUint16(frame[8:], f.seq)
		binary.BigEndian.PutUint16(frame[10:], uint16(n))
		binary.BigEndian.PutUint32(frame[4:], crc32.ChecksumIEEE(frame[8:]))
		if _, err := f.w.Write(frame); err != nil {
			return sent, err
		}
		sent += n
	}
	return len(p), nil
}

type frameReader struct {
	r    *bufio.Reader
	seq  uint16
	left int // of the current frame's payload
}

func newFrameReader(r io.Reader) *frameReader {
	return &frameReader{r: bufio.NewReaderSize(r, 16*frameSize)}
}

func (f *frameReader) Read(p []byte) (int, error) {
	for f.left == 0 {
		if err := f.seek(); err != nil {
			return 0, err
		}
	}
	n, err := f.r.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, err
}

// seek moves to the payload of the frame that starts here, or else one byte on.
func (f *frameReader) seek() error {
	frame, err := f.r.Peek(frameHeader)
	if err != nil {
		return err
	}
	skip := 1
	if n := int(binary.BigEndian.Uint16(frame[10:])); bytes.HasPrefix(frame, []byte(frameMagic)) && frameHeader+n <= frameSize {
		if frame, err = f.r.Peek(frameHeader + n); err != nil {
			return err
		}
		if binary.BigEndian.Uint32(frame[4:]) == crc32.ChecksumIEEE(frame[8:]) {
			if binary.BigEndian.Uint16(frame[8:]) != f.seq {
				return errFrameLost
			}
			f.seq, f.left, skip = f.seq+1, n, frameHeader
		}
	}
	_, err = f.r.Discard(skip)
	return err
}
