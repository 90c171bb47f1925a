package main

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/printer"
)

// x86File is the target for AVX-512 or AVX2.
type x86File struct {
	avo         *build.Context
	name        string
	vectorBytes int
	pool        constantPool
}

func newX86(name string, vectorBytes int) *x86File {
	f := &x86File{avo: build.NewContext(), name: name, vectorBytes: vectorBytes}
	f.avo.ConstraintExpr("!purego")
	return f
}

// evex reports whether the target is AVX-512.
func (f *x86File) evex() bool { return f.vectorBytes == 64 }

func (f *x86File) info() targetInfo {
	s := targetInfo{f.name, "amd64", f.vectorBytes, [classCount]int{len(x86General), 16, 0}, f.evex(), 4}
	if f.evex() {
		s.registers[vector], s.registers[predicate], s.tileRows = 32, 7, 8
	}
	return s
}

func (f *x86File) machine(b *body, t floatType) machine { return x86{f, b, t} }

func (f *x86File) beginFunction(name string) {
	f.avo.Function(name + "<>")
	f.avo.Attributes(attr.NOSPLIT | attr.NOFRAME)
}

// emit has avo check and add an instruction. Its name is put together from the op and the float type.
func (f *x86File) emit(name string, operands ...operand.Op) {
	var args []reflect.Value
	for _, o := range operands {
		args = append(args, reflect.ValueOf(o))
	}
	reflect.ValueOf(f.avo).MethodByName(name).Call(args)
}

// emitUnchecked adds an instruction that avo has no form for.
func (f *x86File) emitUnchecked(name string, operands ...operand.Op) {
	f.avo.Instruction(&ir.Instruction{Opcode: name, Operands: operands})
}

// symbol is an operand spelt out for the assembler.
type symbol string

func (s symbol) Asm() string { return string(s) }

// A codeAddress is a datum that holds the address of a kernel.
type codeAddress struct {
	operand.U64
	name string
}

func (a codeAddress) Asm() string { return "$" + a.name + "<>(SB)" }

func constantAddress(offset int) operand.Mem {
	return operand.NewDataAddr(operand.NewStaticSymbol("constants"), offset)
}

func (f *x86File) printFile(table string, names []string) ([]byte, error) {
	f.avo.StaticGlobal("constants")
	f.avo.DataAttributes(attr.RODATA | attr.NOPTR)
	for _, word := range f.pool.words() {
		f.avo.AppendDatum(operand.U64(word))
	}
	file, err := f.avo.Result()
	if err != nil {
		return nil, err
	}
	addresses := &ir.Global{Symbol: operand.Symbol{Name: "·" + table}, Attributes: attr.RODATA | attr.NOPTR}
	for _, name := range names {
		addresses.Append(codeAddress{name: name})
	}
	file.AddSection(addresses)
	file.Includes = []string{"go_asm.h", "textflag.h"}
	text, err := printer.NewGoAsm(printer.Config{Argv: []string{generatedBy}}).Print(file)
	// Kernels are local to the file, since Go never calls them.
	for _, name := range names {
		text = bytes.Replace(text, fmt.Appendf(nil, "// func %[1]s<>()\nTEXT ·%[1]s", name), []byte("TEXT "+name), 1)
	}
	return text, err
}
