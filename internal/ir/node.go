// Package ir is an intermediate representation of tensor expressions, with reverse-mode differentiation and batching.
//
// Nodes are immutable and hash-consed: building the same expression twice gives the same Node. Every builder applies
// algebraic simplification. A derivative is again a Node, so it can be differentiated or batched in turn.
//
// There is no primitive for the matrix product. It is a Sum of a broadcast Mul, which the builder fuses into one
// reduction, so it needs no derivative or batching rule of its own. Likewise View represents reshaping, transposing,
// slicing, broadcasting and sliding windows.
//
// Builders report invalid arguments through Fail, and callers convert that to an error with Catch.
package ir

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/sagd-go/sagd/internal/kernel"
)

// Type is the type of an element.
type Type = kernel.Type

// The element types.
const (
	Float32 = kernel.Float32
	Float64 = kernel.Float64
	Int     = kernel.Int
)

// Kind identifies the primitive of a Node.
type Kind uint8

// The primitives. Args broadcast against each other as in NumPy.
const (
	KindConst        Kind = iota // the scalar Value
	KindVar                      // the memory at Data
	KindMap                      // the elementwise Op of Args
	KindReduce                   // the sum, dot product or maximum of Args, over the axes where Shape is 1
	KindView                     // the elements of Args[0] that Layouts[0] selects
	KindEmbed                    // zeros, to which each of Args is added at its Layout
	KindGather                   // Args[0] indexed along Axis by Args[1]
	KindScatter                  // zeros, to which Args[0] is added along Axis at the indices Args[1]
	KindNoise                    // Uniform or Normal draws for the key Args[0], in the stream numbered Axis
	KindStopGradient             // Args[0], with no derivative
	KindCustomCall               // a Go function of Args
)

// A Node is a tensor in row-major order. It is immutable, except for the Data of a variable.
type Node struct {
	Graph *Graph
	ID    int // greater than the ID of each of Args
	Kind  Kind
	Op    kernel.Op
	Type  Type
	Shape Shape
	Args  []*Node

	Value      float64
	Integer    int // the exact value of an Int constant, which Value may round
	Data       unsafe.Pointer
	Layouts    []Layout
	Axis       int
	CustomCall *CustomCall
	Name       string // for error messages
}

// A Graph owns Nodes. The zero value is an empty graph. It is not safe for concurrent use.
type Graph struct {
	// BFloat16 lets large float32 matrix products round their factors to bfloat16, where that is faster.
	BFloat16 bool

	interned    map[internKey]*Node
	nodeCount   int
	streamCount int
}

type internKey struct {
	customCall    *CustomCall
	encodedFields string
}

// addNode assigns the next ID to n, and returns it as a node of g.
func (g *Graph) addNode(n Node) *Node {
	n.Shape.CheckSize()
	g.nodeCount++
	n.Graph, n.ID = g, g.nodeCount
	return &n
}

// intern returns the existing Node that equals n, or adds n (hash-consing).
func (g *Graph) intern(n Node) *Node {
	key := append(make([]byte, 0, 64), byte(n.Kind), byte(n.Op), byte(n.Type))
	appendInts := func(values ...int) {
		key = binary.AppendUvarint(key, uint64(len(values)))
		for _, v := range values {
			key = binary.AppendUvarint(key, uint64(v))
		}
	}
	key = binary.AppendUvarint(key, math.Float64bits(n.Value))
	appendInts(n.Shape...)
	appendInts(n.Integer, n.Axis, len(n.Args))
	for _, a := range n.Args {
		if a.Graph != g {
			Fail("nodes of different graphs cannot be combined")
		}
		appendInts(a.ID)
	}
	for _, l := range n.Layouts {
		appendInts(l.Offset)
		appendInts(l.Strides...)
	}
	id := internKey{n.CustomCall, string(key)}
	if g.interned == nil {
		g.interned = map[internKey]*Node{}
	}
	found, ok := g.interned[id]
	if !ok {
		found = g.addNode(n)
		g.interned[id] = found
	}
	return found
}

// Const is a scalar constant.
func (g *Graph) Const(t Type, value float64) *Node {
	if t == Int {
		return g.IntConst(int(value))
	}
	if t == Float32 {
		value = float64(float32(value))
	}
	return g.intern(Node{Kind: KindConst, Type: t, Value: value})
}

// IntConst is a scalar Int constant. Unlike Const, it is exact beyond 2⁵³.
func (g *Graph) IntConst(value int) *Node {
	return g.intern(Node{Kind: KindConst, Type: Int, Value: float64(value), Integer: value})
}

// Const is a scalar constant of n's type.
func (n *Node) Const(value float64) *Node { return n.Graph.Const(n.Type, value) }

// Full is a constant tensor of n's type and shape, with every element equal to value.
func (n *Node) Full(value float64) *Node { return Expand(n.Const(value), n.Shape) }

// Is reports whether n is the given elementwise op.
func (n *Node) Is(op kernel.Op) bool { return n.Kind == KindMap && n.Op == op }

// Equals reports whether n is a constant with every element equal to value.
func (n *Node) Equals(value float64) bool {
	if n.Kind == KindView {
		n = n.Args[0]
	}
	return n.Kind == KindConst && n.Value == value
}

// Noise is a tensor of kernel.Uniform or kernel.Normal draws, independent of all other noise in the graph.
// The draws are a function of key, a scalar Int: a new key gives new draws.
func Noise(op kernel.Op, t Type, shape Shape, key *Node) *Node {
	key.Graph.streamCount++
	return newNoise(op, t, shape, key, key.Graph.streamCount)
}

func newNoise(op kernel.Op, t Type, shape Shape, key *Node, stream int) *Node {
	if key.Type != Int || key.Shape.Size() != 1 {
		Fail("the noise key is %v of shape %v, but must be one int", key.Type, key.Shape)
	}
	return key.Graph.intern(Node{Kind: KindNoise, Op: op, Type: t, Shape: shape, Args: []*Node{key}, Axis: stream})
}

// StopGradient is x, treated as a constant by differentiation.
func StopGradient(x *Node) *Node {
	c := stripBroadcast(x)
	if c.Kind != KindConst && c.Kind != KindStopGradient {
		c = x.Graph.intern(Node{Kind: KindStopGradient, Type: x.Type, Shape: c.Shape, Args: []*Node{c}})
	}
	return Expand(c, x.Shape)
}
