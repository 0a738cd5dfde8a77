// Package matrix is the three products that a small neural network spends its time in. Rows have
// one fixed length, so that a processor with AVX holds a whole row in its registers, which is several
// times as fast. The results are the same to the bit with and without it. A row whose number is 0
// is skipped, as about half are behind rectified units.
package matrix

// Width is the length of every row.
const Width = 64

// Row is a row of a matrix.
type Row [Width]float32

// Mix adds x[i] times rows[i] to sum, for each i.
func Mix(sum *Row, rows []Row, x []float32) { mix(sum, rows[:len(x)], x) }

// Spread adds x[i] times v to rows[i], for each i.
func Spread(rows []Row, x []float32, v *Row) { spread(rows[:len(x)], x, v) }

// Dots replaces each x[i] that is not 0 with the dot product of rows[i] and v.
func Dots(x []float32, rows []Row, v *Row) { dots(x, rows[:len(x)], v) }

// In the portable forms, each conversion keeps the compiler from fusing a multiplication with an addition.

func mixPortable(sum *Row, rows []Row, x []float32) {
	for i, k := range x {
		addScaled(sum, &rows[i], k)
	}
}

func spreadPortable(rows []Row, x []float32, v *Row) {
	for i, k := range x {
		addScaled(&rows[i], v, k)
	}
}

func addScaled(y, x *Row, k float32) {
	if k == 0 {
		return
	}
	for j := 0; j < Width-3; j += 4 {
		y[j] += float32(k * x[j])
		y[j+1] += float32(k * x[j+1])
		y[j+2] += float32(k * x[j+2])
		y[j+3] += float32(k * x[j+3])
	}
}

func dotsPortable(x []float32, rows []Row, v *Row) {
	for i := range x {
		if x[i] == 0 {
			continue
		}
		var s [8]float32 // summed in the order in which AVX does it
		for j, w := range &rows[i] {
			s[j%8] += float32(w * v[j])
		}
		x[i] = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]))
	}
}
