//go:build !purego

#include "textflag.h"

// Each function keeps one row in Y0 to Y7, whose address is in DI. SI walks the CX rows of the
// matrix, and DX the numbers that go with them.

#define EACH(OP) OP(0, Y0); OP(32, Y1); OP(64, Y2); OP(96, Y3); OP(128, Y4); OP(160, Y5); OP(192, Y6); OP(224, Y7)

#define LOAD(at, Y)   VMOVUPS at(DI), Y
#define STORE(at, Y)  VMOVUPS Y, at(DI)
#define MIX(at, Y)    VMULPS at(SI), Y8, Y9; VADDPS Y9, Y, Y
#define SPREAD(at, Y) VMULPS Y, Y8, Y9; VADDPS at(SI), Y9, Y9; VMOVUPS Y9, at(SI)
#define DOT(at, Y)    VMULPS at(SI), Y, Y9; VADDPS Y9, Y8, Y8

#define SKIP_ZERO TESTL $0x7fffffff, (DX); JEQ next
#define NEXT      ADDQ $256, SI; ADDQ $4, DX

// func mixAVX(sum *Row, rows []Row, x []float32)
TEXT ·mixAVX(SB), NOSPLIT, $0-56
	MOVQ sum+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ x_base+32(FP), DX
	EACH(LOAD)
	JMP  more

row:
	SKIP_ZERO
	VBROADCASTSS (DX), Y8
	EACH(MIX)

next:
	NEXT

more:
	DECQ CX
	JGE  row
	EACH(STORE)
	VZEROUPPER
	RET

// func spreadAVX(rows []Row, x []float32, v *Row)
TEXT ·spreadAVX(SB), NOSPLIT, $0-56
	MOVQ rows_base+0(FP), SI
	MOVQ rows_len+8(FP), CX
	MOVQ x_base+24(FP), DX
	MOVQ v+48(FP), DI
	EACH(LOAD)
	JMP  more

row:
	SKIP_ZERO
	VBROADCASTSS (DX), Y8
	EACH(SPREAD)

next:
	NEXT

more:
	DECQ CX
	JGE  row
	VZEROUPPER
	RET

// func dotsAVX(x []float32, rows []Row, v *Row)
TEXT ·dotsAVX(SB), NOSPLIT, $0-56
	MOVQ x_base+0(FP), DX
	MOVQ rows_base+24(FP), SI
	MOVQ rows_len+32(FP), CX
	MOVQ v+48(FP), DI
	EACH(LOAD)
	JMP  more

row:
	SKIP_ZERO
	VXORPS       Y8, Y8, Y8
	EACH(DOT)
	VEXTRACTF128 $1, Y8, X9
	VADDPS       X9, X8, X8
	VHADDPS      X8, X8, X8
	VHADDPS      X8, X8, X8
	VMOVSS       X8, (DX)

next:
	NEXT

more:
	DECQ CX
	JGE  row
	VZEROUPPER
	RET
