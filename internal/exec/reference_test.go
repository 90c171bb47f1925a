package exec

import (
	"math"
	"unsafe"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A reference evaluates IR one element at a time, straight from the definition of each primitive.
type reference map[*ir.Node]*ir.Node

// forEachIndex visits the indices of a shape in row-major order.
func forEachIndex(s ir.Shape, visit func(flat int, index []int)) {
	index := make([]int, len(s))
	for flat := range s.Size() {
		visit(flat, index)
		for a := len(s) - 1; a >= 0; a-- {
			if index[a]++; index[a] < s[a] {
				break
			}
			index[a] = 0
		}
	}
}

// broadcastOffset returns the offset of the element at index in a broadcast tensor of shape s.
func broadcastOffset(s ir.Shape, index []int) int {
	at := 0
	for a, n := range s {
		at *= n
		if n > 1 {
			at += index[len(index)-len(s)+a]
		}
	}
	return at
}

func layoutOffset(l ir.Layout, index []int) int {
	at := l.Offset
	for a, i := range index {
		at += i * l.Strides[a]
	}
	return at
}

// value returns a variable that holds the value of n.
func (r reference) value(n *ir.Node) *ir.Node {
	if n.Kind == ir.KindVar {
		if n.Data == nil {
			ir.Fail("%s has no value", n.Name)
		}
		return n
	}
	if r[n] == nil {
		args := make([]*ir.Node, len(n.Args))
		for i, a := range n.Args {
			args[i] = r.value(a)
		}
		r[n] = new(ir.Graph).Var("", n.Type, n.Shape)
		evaluate(n, r[n], args)
	}
	return r[n]
}

func evaluate(n, out *ir.Node, args []*ir.Node) {
	read := func(index []int) (v [3]float64) {
		for i, a := range args {
			v[i] = a.At(broadcastOffset(a.Shape, index))
		}
		return v
	}
	add := func(at int, v float64) { out.Set(at, out.At(at)+v) }
	switch n.Kind {
	case ir.KindConst:
		out.Set(0, n.Value)
	case ir.KindStopGradient:
		copy(out.Bytes(), args[0].Bytes())
	case ir.KindMap:
		forEachIndex(n.Shape, func(flat int, index []int) {
			v := read(index)
			if n.Op != kernel.Convert && n.Op != kernel.Copy {
				v[0] = kernel.Eval(n.Op, v[0], v[1], v[2])
			}
			out.Set(flat, v[0])
		})
	case ir.KindReduce:
		if n.Op == kernel.ReduceMax {
			out.Fill(math.Inf(-1))
		}
		forEachIndex(ir.BroadcastShape(args...), func(_ int, index []int) {
			switch v, at := read(index), broadcastOffset(n.Shape, index); n.Op {
			case kernel.Sum:
				add(at, v[0])
			case kernel.Dot:
				add(at, v[0]*v[1])
			default:
				out.Set(at, max(out.At(at), v[0]))
			}
		})
	case ir.KindView:
		forEachIndex(n.Shape, func(flat int, index []int) { out.Set(flat, args[0].At(layoutOffset(n.Layouts[0], index))) })
	case ir.KindEmbed:
		for i, l := range n.Layouts {
			forEachIndex(l.Shape, func(flat int, index []int) { add(layoutOffset(l, index), args[i].At(flat)) })
		}
	case ir.KindGather:
		forEachIndex(n.Shape, func(flat int, index []int) {
			out.Set(flat, args[0].At(indexedOffset(n, args[0], args[1], index)))
		})
	case ir.KindScatter:
		forEachIndex(args[0].Shape, func(flat int, index []int) {
			add(indexedOffset(n, out, args[1], index), args[0].At(flat))
		})
	case ir.KindNoise:
		draw := kernel.Link([]kernel.Call{{
			Op: n.Op, Type: n.Type, Rows: 1, Cols: n.Shape.Size(), Depth: n.Axis,
			Dst: kernel.Operand{Col: n.Type.Size()}, A: kernel.Operand{Slot: 2, Col: 1}, B: kernel.Operand{Slot: 1},
		}})
		must(draw.Run([]kernel.Base{{Ptr: out.Data}, {Ptr: args[0].Data}, {}}, new(kernel.PrefetchRange)))
	default:
		var pointers []unsafe.Pointer
		for _, a := range args {
			pointers = append(pointers, a.Data)
		}
		must(n.CustomCall.Do(out.Data, pointers))
	}
}

// indexedOffset returns the offset in table that the Gather or Scatter n accesses at index.
func indexedOffset(n, table, indices *ir.Node, index []int) int {
	moved := ir.Shape(index).WithDim(n.Axis, int(indices.At(broadcastOffset(indices.Shape, index))))
	if k := moved[n.Axis]; k < 0 || k >= table.Shape[n.Axis] {
		must(&kernel.IndexError{Label: n.Name, Index: k, Len: table.Shape[n.Axis]})
	}
	return broadcastOffset(table.Shape, moved)
}

func must(err error) {
	if err != nil {
		ir.Fail("%w", err)
	}
}

// assignByReference executes the assignments simultaneously.
func assignByReference(assigns []Assign) (err error) {
	defer ir.Catch(&err)
	r := reference{}
	var values [][]byte
	for _, a := range assigns {
		values = append(values, append([]byte(nil), r.value(a.Src).Bytes()...))
	}
	for i, a := range assigns {
		copy(r.value(a.Dst).Bytes(), values[i])
	}
	return nil
}
