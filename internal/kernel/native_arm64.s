//go:build !purego

#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// The frame is scratchBytes, and two cache lines more with which to align them.
//
// func execute(code *instruction, bases *Base, prefetch *PrefetchRange) *instruction
TEXT ·execute(SB), 0, $24704-32
	NO_LOCAL_POINTERS
	MOVD code+0(FP), R0
	MOVD bases+8(FP), R1
	ADD  $127, RSP, R2
	AND  $-64, R2
	MOVD $·neonConstants(SB), R3
	MOVD prefetch+16(FP), R6
	LDP  PrefetchRange_next(R6), (R4, R5)
	MOVD instruction_kernel(R0), R6
	CALL (R6)
	MOVD R0, ret+24(FP)
	MOVD prefetch+16(FP), R6
	STP  (R4, R5), PrefetchRange_next(R6)
	RET

// func Prefetch(p unsafe.Pointer, bytes int)
TEXT ·Prefetch(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD bytes+8(FP), R1
	ADD  R0, R1
	AND  $-64, R0

line:
	PRFM (R0), PLDL2KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLT  line
	RET
