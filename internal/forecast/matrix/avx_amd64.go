//go:build !purego

package matrix

import "golang.org/x/sys/cpu"

func mix(sum *Row, rows []Row, x []float32) {
	if cpu.X86.HasAVX {
		mixAVX(sum, rows, x)
	} else {
		mixPortable(sum, rows, x)
	}
}

func spread(rows []Row, x []float32, v *Row) {
	if cpu.X86.HasAVX {
		spreadAVX(rows, x, v)
	} else {
		spreadPortable(rows, x, v)
	}
}

func dots(x []float32, rows []Row, v *Row) {
	if cpu.X86.HasAVX {
		dotsAVX(x, rows, v)
	} else {
		dotsPortable(x, rows, v)
	}
}

//go:noescape
func mixAVX(sum *Row, rows []Row, x []float32)

//go:noescape
func spreadAVX(rows []Row, x []float32, v *Row)

//go:noescape
func dotsAVX(x []float32, rows []Row, v *Row)
