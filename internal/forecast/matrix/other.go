//go:build !amd64 || purego

package matrix

func mix(sum *Row, rows []Row, x []float32)  { mixPortable(sum, rows, x) }
func spread(rows []Row, x []float32, v *Row) { spreadPortable(rows, x, v) }
func dots(x []float32, rows []Row, v *Row)   { dotsPortable(x, rows, v) }
