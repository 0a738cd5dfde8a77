package model

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTasksAgreeWithAPlainSet(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var set Tasks
		plain := map[int]bool{}
		for range 30 {
			p := dice.IntN(60)
			if dice.IntN(2) == 0 {
				s := Span{p, p + dice.IntN(6)}
				for set.Add(s); p < s.To; p++ {
					plain[p] = true
				}
				continue
			}
			if set.Remove(p) != plain[p] {
				t.Fatalf("removing %d from %v", p, set)
			}
			delete(plain, p)
		}

		want, n := slices.Sorted(maps.Keys(plain)), dice.IntN(len(plain)+1)
		before, rest := set.Split(set.Nth(n))
		text, _ := set.MarshalText()
		var read Tasks
		if err := read.UnmarshalText(text); err != nil || !slices.Equal(read, set) || set.Len() != len(want) ||
			set.Before(set.Nth(n)) != n || !slices.Equal(rest.Union(before), set) ||
			!slices.Equal(slices.Collect(before.All()), want[:n]) || !slices.Equal(slices.Collect(rest.All()), want[n:]) {
			t.Fatalf("%v split after %d gives %v and %v, and reads back as %v (%v); want %v", set, n, before, rest, read, err, want)
		}
	}
}

func TestAnArraysIDsAndPositionsMatch(t *testing.T) {
	a := &Array{IDs: []IDRange{{0, 10, 4}, {20, 20, 1}, {31, 32, 1}}}
	for position, id := range []int{0, 4, 8, 20, 31, 32} {
		if p, ok := a.Position(id); a.ID(position) != id || p != position || !ok {
			t.Errorf("position %d has the id %d, and the id %d the position %d", position, a.ID(position), id, p)
		}
	}
	if _, ok := a.Position(10); ok || a.Len() != 6 {
		t.Errorf("it has %d tasks, or the id 10", a.Len())
	}
}
