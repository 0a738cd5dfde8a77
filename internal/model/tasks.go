package model

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
)

// Span is the tasks from one position up to, and without, another. An array's positions count from 0.
type Span struct{ From, To int }

// Tasks is a set of positions, as spans in order that do not touch. A million tasks in a row take one.
// Only Add and Remove change a set in place.
type Tasks []Span

// Len returns the number of tasks.
func (t Tasks) Len() (n int) {
	for _, s := range t {
		n += s.To - s.From
	}
	return n
}

// All yields the positions in order.
func (t Tasks) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, s := range t {
			for p := s.From; p < s.To; p++ {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// after returns the index of the first span that ends after a position.
func (t Tasks) after(position int) int {
	i, _ := slices.BinarySearchFunc(t, position+1, func(s Span, p int) int { return cmp.Compare(s.To, p) })
	return i
}

// Before returns how many of the tasks come before a position.
func (t Tasks) Before(position int) int {
	i := t.after(position)
	if i < len(t) {
		return t[:i].Len() + max(position-t[i].From, 0)
	}
	return t.Len()
}

// Union returns the tasks that are in either set.
func (t Tasks) Union(other Tasks) (union Tasks) {
	spans := slices.Concat(t, other)
	slices.SortFunc(spans, func(x, y Span) int { return cmp.Compare(x.From, y.From) })
	union.Add(spans...)
	return union
}

// Has reports whether a position is in the set.
func (t Tasks) Has(position int) bool {
	i := t.after(position)
	return i < len(t) && t[i].From <= position
}

// Add adds spans.
func (t *Tasks) Add(spans ...Span) {
	for _, s := range spans {
		if s.From >= s.To {
			continue
		}
		i := t.after(s.From - 1)
		j := i
		for ; j < len(*t) && (*t)[j].From <= s.To; j++ {
			s = Span{min(s.From, (*t)[j].From), max(s.To, (*t)[j].To)}
		}
		*t = slices.Replace(*t, i, j, s)
	}
}

// Remove takes a position out, and reports whether it was in.
func (t *Tasks) Remove(position int) bool {
	if !t.Has(position) {
		return false
	}
	i := t.after(position)
	rest := []Span{{(*t)[i].From, position}, {position + 1, (*t)[i].To}}
	*t = slices.Replace(*t, i, i+1, slices.DeleteFunc(rest, func(s Span) bool { return s.From == s.To })...)
	return true
}

// Split returns the tasks before a position, and the others.
func (t Tasks) Split(position int) (before, rest Tasks) {
	i := t.after(position)
	before, rest = slices.Clone(t[:i]), slices.Clone(t[i:])
	if len(rest) > 0 && rest[0].From < position {
		before, rest[0].From = append(before, Span{rest[0].From, position}), position
	}
	return before, rest
}

// Nth returns the position of the task that so many others come before, or one past the last if there
// are not that many.
func (t Tasks) Nth(n int) (position int) {
	for _, s := range t {
		if n < s.To-s.From {
			return s.From + n
		}
		n, position = n-(s.To-s.From), s.To
	}
	return position
}

// MarshalText writes the gaps and the lengths as varints, since failures can scatter a set widely.
func (t Tasks) MarshalText() ([]byte, error) {
	var data []byte
	end := 0
	for _, s := range t {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(s.From-end)), uint64(s.To-s.From))
		end = s.To
	}
	return base64.RawStdEncoding.AppendEncode(nil, data), nil
}

var errTasks = errors.New("a set of tasks is damaged")

// UnmarshalText reads what MarshalText wrote.
func (t *Tasks) UnmarshalText(text []byte) error {
	data, err := base64.RawStdEncoding.AppendDecode(nil, text)
	*t = nil
	for end := 0; err == nil && len(data) > 0; {
		var pair [2]int
		for i := range pair {
			n, size := binary.Uvarint(data)
			if size <= 0 || n > MaxTasks {
				return errTasks
			}
			pair[i], data = int(n), data[size:]
		}
		if end += pair[0] + pair[1]; end > MaxTasks {
			return errTasks
		}
		t.Add(Span{end - pair[1], end})
	}
	return err
}
