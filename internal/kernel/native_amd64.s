//go:build !purego

#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// The floating-point mode with denormal results flushed to zero, and the one that Go's ABI fixes.
// Both have every exception flag raised already, since raising one is slow.
DATA  modes<>+0(SB)/4, $0x9fbf
DATA  modes<>+4(SB)/4, $0x1fbf
GLOBL modes<>(SB), RODATA|NOPTR, $8

// The frame is scratchBytes, and two cache lines more for their alignment and the end of the PrefetchRange.
//
// func execute(code *instruction, bases *Base, prefetch *PrefetchRange) *instruction
TEXT ·execute(SB), 0, $24704-32
	NO_LOCAL_POINTERS
	MOVQ code+0(FP), AX
	MOVQ bases+8(FP), BX
	LEAQ 127(SP), R14
	ANDQ $-64, R14
	MOVQ prefetch+16(FP), CX
	MOVQ PrefetchRange_next(CX), R15
	MOVQ PrefetchRange_end(CX), DX
	MOVQ DX, -8(R14)
	MOVQ instruction_kernel(AX), CX
	LDMXCSR modes<>+0(SB)
	CALL CX
	LDMXCSR modes<>+4(SB)
	VZEROUPPER
	MOVQ AX, ret+24(FP)
	MOVQ prefetch+16(FP), CX
	MOVQ R15, PrefetchRange_next(CX)
	MOVQ -8(R14), DX
	MOVQ DX, PrefetchRange_end(CX)
	RET

// func Prefetch(p unsafe.Pointer, bytes int)
TEXT ·Prefetch(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ bytes+8(FP), BX
	ADDQ AX, BX
	ANDQ $-64, AX

line:
	PREFETCHT1 (AX)
	ADDQ $64, AX
	CMPQ AX, BX
	JLT  line
	RET
