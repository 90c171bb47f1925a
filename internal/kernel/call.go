package kernel

import (
	"fmt"
	"unsafe"
)

// Type is the type of an element.
type Type uint8

// The element types. Int is Go's int.
const (
	Float32 Type = iota
	Float64
	Int
)

// Size is the size of one element in bytes.
func (t Type) Size() int { return [...]int{4, 8, int(unsafe.Sizeof(0))}[t] }

func (t Type) String() string { return [...]string{"float32", "float64", "int"}[t] }

// A Base is a base address, Ptr plus Shift bytes, that a group of operands shares. Changing a Base points a linked
// Program at the next tile, or at other data.
type Base struct {
	Ptr   unsafe.Pointer
	Shift int
}

// An Operand is a strided matrix. Its element [r,c] is Offset + r·Row + c·Col bytes after bases[Slot]. A stride of zero
// broadcasts an element, and no stride is negative.
type Operand struct {
	Slot, Offset, Row, Col int
}

// A Call is one op on matrices of Rows × Cols elements, both at least 1.
//
// Any strides give a correct result, and those documented for each Op are vectorised. A Call accesses no memory outside
// its operands. The bits of a result depend on the op, the instruction set, the strides and the length of a reduction,
// but not on how the other dimensions are split into Calls, nor on alignment. Assembly kernels may return 0 for a
// computed result below twice the smallest normal number.
type Call struct {
	Op           Op
	Type, From   Type
	Accumulate   bool
	Rows, Cols   int
	Depth, Step  int
	Dst, A, B, C Operand
	Label        string // names the Call in an IndexError
}

// An IndexError reports an index of Gather or Scatter outside [0, Len).
type IndexError struct {
	Label      string
	Index, Len int
}

func (e *IndexError) Error() string {
	return fmt.Sprintf("%s: index %d is out of range for an axis of length %d", e.Label, e.Index, e.Len)
}
