package forecast

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/berth/berth/internal/forecast/matrix"
)

// Saved data is a magic word, a version, the parts in little-endian order, and a checksum. The
// version changes with the layout, and with the meaning of any feature.
const (
	siteMagic    = "BerthFS"
	weightsMagic = "BerthFW"
	version      = 2
)

var errDamaged = errors.New("the data is damaged")

// header says how long the parts of a saved site are.
type header struct {
	Shared                bool
	Clock, ListedAt       int64
	Listings              uint32
	Queues, Lessons, Jobs uint32
}

type savedQueue struct {
	Name           [maxName]byte
	NameLen        uint8
	Queue, Machine memory
	Capacity       capacity
}

// saved is a site without what can be worked out again.
type saved struct {
	header
	Groups  [3][slots]memory
	Queues  []savedQueue
	Jobs    []jobFacts
	Lessons []lesson
}

func (v *saved) parts(s *Site) []any {
	return []any{&s.skill, &s.all, &s.activity, &s.recent, &v.Groups, v.Queues, v.Jobs, v.Lessons}
}

func (s *Site) tables() [3]*[slots]group { return [...]*[slots]group{&s.shapes, &s.owners, &s.habits} }

// MarshalBinary returns all that the site knows, in at most 8 MB.
func (s *Site) MarshalBinary() ([]byte, error) {
	v := &saved{Lessons: s.lessons}
	for t, table := range s.tables() {
		for i := range table {
			v.Groups[t][i] = table[i].memory
		}
	}
	for _, q := range s.queues {
		sq := savedQueue{Queue: q.memory, Machine: q.machine.memory, Capacity: q.machine.capacity}
		sq.NameLen = uint8(copy(sq.Name[:], q.name))
		v.Queues = append(v.Queues, sq)
	}
	for _, j := range s.sortedJobs(everyJob) {
		v.Jobs = append(v.Jobs, j.jobFacts)
	}
	v.header = header{
		Shared: s.shared, Clock: s.clock, ListedAt: s.listedAt, Listings: s.listings,
		Queues: uint32(len(v.Queues)), Lessons: uint32(len(v.Lessons)), Jobs: uint32(len(v.Jobs)),
	}
	return seal(siteMagic, append([]any{&v.header}, v.parts(s)...))
}

// UnmarshalBinary replaces the site with a saved one. On an error it leaves the site as it was.
func (s *Site) UnmarshalBinary(data []byte) error {
	v, loaded := new(saved), NewSite(Options{})
	if err := v.read(data, loaded); err != nil {
		return fmt.Errorf("reading a site's forecasts: %w", err)
	}
	*s = *loaded
	s.shared, s.clock, s.listedAt, s.listings, s.lessons = v.Shared, v.Clock, v.ListedAt, v.Listings, v.Lessons
	for t, table := range s.tables() {
		for i := range table {
			table[i].memory = v.Groups[t][i]
		}
	}
	for _, q := range loaded.queues {
		sq := &v.Queues[q.index]
		q.memory, q.machine.memory, q.machine.capacity = sq.Queue, sq.Machine, sq.Capacity
	}
	for _, f := range v.Jobs {
		s.add(new(s.link(f)))
	}
	s.listDeadlines()
	return nil
}

// read fills in v, and the fixed parts and the queues of s, and checks all that is used as an index.
func (v *saved) read(data []byte, s *Site) error {
	body, err := unseal(siteMagic, data)
	if err != nil {
		return err
	}
	if binary.Read(body, binary.LittleEndian, &v.header) != nil ||
		v.header.Queues > maxQueues || v.header.Lessons > maxLessons || v.header.Jobs > 2*maxJobs {
		return errDamaged
	}
	v.Queues, v.Jobs, v.Lessons = make([]savedQueue, v.header.Queues), make([]jobFacts, v.header.Jobs), make([]lesson, v.header.Lessons)
	if err := readAll(body, v.parts(s)...); err != nil {
		return err
	}
	s.shared = v.Shared
	for _, q := range v.Queues {
		s.queue(string(q.Name[:min(q.NameLen, maxName)]))
	}
	stray := func(f jobFacts) bool {
		return int(f.Queue) >= len(s.queues) || f.Owner >= slots || f.Phase >= gone || f.Cores < 1 || f.Limit < 1
	}
	adrift := func(ln lesson) bool { return slices.Max(ln.Anchors[:]) >= bins || ln.Kind >= planKinds }
	if len(s.queues) != len(v.Queues) || int64(len(v.Lessons)) != min(s.Opened, maxLessons) ||
		slices.ContainsFunc(v.Jobs, stray) || slices.ContainsFunc(v.Lessons, adrift) || !s.finite() {
		return errDamaged
	}
	return nil
}

// MarshalBinary returns the weights as a file holds them.
func (w *Weights) MarshalBinary() ([]byte, error) { return seal(weightsMagic, []any{&w.net}) }

// UnmarshalBinary reads what MarshalBinary wrote.
func (w *Weights) UnmarshalBinary(data []byte) error {
	var net network
	body, err := unseal(weightsMagic, data)
	if err != nil {
		return err
	}
	if readAll(body, &net) != nil || !finite(net[:]) {
		return errDamaged
	}
	w.net = net
	return nil
}

func (k *skill) finite() bool { return finite(k.Net[:]) && finite(k.Mean[:]) && finite(k.Quirks[:]) }

func finite(rows []matrix.Row) bool {
	var sum matrix.Row
	for i := range rows {
		matrix.Mix(&sum, rows[i:], one)
	}
	return !slices.ContainsFunc(sum[:], func(x float32) bool { return !(math.Abs(float64(x)) < math.MaxFloat32) })
}

func seal(magic string, parts []any) (data []byte, err error) {
	data = append([]byte(magic), version)
	for _, part := range parts {
		if data, err = binary.Append(data, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

func unseal(magic string, data []byte) (*bytes.Reader, error) {
	end := len(data) - crc32.Size
	switch {
	case end <= len(magic) || !bytes.HasPrefix(data, []byte(magic)):
		return nil, errors.New("the data is of another kind")
	case data[len(magic)] != version:
		return nil, fmt.Errorf("the data is in format %d, and this Berth reads format %d", data[len(magic)], version)
	case crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]):
		return nil, errDamaged
	}
	return bytes.NewReader(data[len(magic)+1 : end]), nil
}

// readAll fills the parts, which must take up the whole body.
func readAll(body *bytes.Reader, parts ...any) error {
	for _, part := range parts {
		if binary.Read(body, binary.LittleEndian, part) != nil {
			return errDamaged
		}
	}
	if _, err := body.ReadByte(); !errors.Is(err, io.EOF) {
		return errDamaged
	}
	return nil
}
