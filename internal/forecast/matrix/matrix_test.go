package matrix

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func sample(n int) (rows []Row, x []float32, v Row) {
	dice := rand.New(rand.NewPCG(1, uint64(n)))
	fill := func(xs []float32) {
		for i := range xs {
			xs[i] = float32(dice.NormFloat64())
		}
	}
	rows, x = make([]Row, n+1), make([]float32, n) // one row too many, which must be left alone
	for i := range rows {
		fill(rows[i][:])
	}
	fill(x)
	fill(v[:])
	for i := 2; i < n; i += 3 {
		x[i] = float32(math.Copysign(0, float64(x[i])))
	}
	return rows, x, v
}

func TestAllProcessorsGiveTheSameBits(t *testing.T) {
	for _, n := range []int{0, 1, 7, 100} {
		rows, x, v := sample(n)

		got, want := v, v
		Mix(&got, rows, x)
		if mixPortable(&want, rows, x); got != want {
			t.Errorf("Mix of %d rows: got %v, want %v", n, got, want)
		}

		gotDots, wantDots := slices.Clone(x), slices.Clone(x)
		Dots(gotDots, rows, &v)
		if dotsPortable(wantDots, rows, &v); !slices.Equal(gotDots, wantDots) {
			t.Errorf("Dots of %d rows: got %v, want %v", n, gotDots, wantDots)
		}

		wantRows := slices.Clone(rows)
		Spread(rows, x, &v)
		if spreadPortable(wantRows, x, &v); !slices.Equal(rows, wantRows) {
			t.Errorf("Spread over %d rows differs", n)
		}
	}
}

func TestProducts(t *testing.T) {
	rows, x := []Row{{0: 1, 63: 2}, {0: 3, 9: 4}}, []float32{10, 100}
	var sum Row
	if Mix(&sum, rows, x); sum != (Row{0: 310, 9: 400, 63: 20}) {
		t.Errorf("Mix gave %v", sum)
	}
	out := []float32{math.MaxFloat32, -1, 0}
	if Dots(out, append(rows, sum), &sum); !slices.Equal(out, []float32{350, 2530, 0}) {
		t.Errorf("Dots gave %v", out)
	}
	if Spread(rows, x, &Row{9: 1}); !slices.Equal(rows, []Row{{0: 1, 9: 10, 63: 2}, {0: 3, 9: 104}}) {
		t.Errorf("Spread gave %v", rows)
	}
}

func BenchmarkMix(b *testing.B) {
	rows, x, v := sample(100)
	for name, f := range map[string]func(*Row, []Row, []float32){"native": Mix, "portable": mixPortable} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f(&v, rows, x)
			}
		})
	}
}
