package exec

import (
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A randomProgram is a random expression, of well-scaled values, built from every primitive.
type randomProgram struct {
	*rand.Rand
	graph     ir.Graph
	typ       ir.Type
	lengths   []int // few, so that shapes often agree
	variables []*ir.Node
	nodes     []*ir.Node
}

const maxNodeSize = 12000

func newRandomProgram(seed uint64) *randomProgram {
	p := &randomProgram{Rand: rand.New(rand.NewPCG(seed, 1))}
	p.typ = pick(p, []ir.Type{ir.Float32, ir.Float64})
	p.lengths = []int{1, 2 + p.IntN(6), 8 + p.IntN(70), pick(p, []int{16, 64, 96, 130, 600, 2500, 5000})}
	p.nodes = []*ir.Node{p.randomVariable(p.randomShape(2))}
	for range 2 + p.IntN(14) {
		x := p.nodes[max(p.IntN(len(p.nodes)), p.IntN(len(p.nodes)))]
		if n := p.addRandomNode(x); n.Shape.Size() <= maxNodeSize && len(n.Shape) <= 4 {
			p.nodes = append(p.nodes, n)
		}
	}
	return p
}

func pick[T any](p *randomProgram, from []T) T { return from[p.IntN(len(from))] }

func (p *randomProgram) randomShape(rank int) ir.Shape {
	for {
		shape := make(ir.Shape, rank)
		for i := range shape {
			shape[i] = pick(p, p.lengths)
		}
		if shape.Size() <= maxNodeSize {
			return shape
		}
	}
}

func (p *randomProgram) randomVariable(shape ir.Shape) *ir.Node {
	v := p.graph.Var("v", p.typ, shape)
	for i := range shape.Size() {
		v.Set(i, p.NormFloat64())
	}
	p.variables = append(p.variables, v)
	return v
}

func (p *randomProgram) randomIndex(shape ir.Shape, length int) *ir.Node {
	v := p.graph.Var("index", ir.Int, shape)
	for i := range shape.Size() {
		v.Set(i, float64(p.IntN(length)))
	}
	return v
}

// broadcastOperand returns an existing node, or else a new variable, that broadcasts to x.
func (p *randomProgram) broadcastOperand(x *ir.Node) *ir.Node {
	shape := slices.Clone(x.Shape)
	for i := range shape {
		if p.IntN(4) == 0 {
			shape[i] = 1
		}
	}
	for _, i := range p.Perm(len(p.nodes)) {
		if p.nodes[i].Shape.Equal(shape) && p.IntN(4) > 0 {
			return p.nodes[i]
		}
	}
	return p.randomVariable(shape)
}

func (p *randomProgram) addRandomNode(x *ir.Node) *ir.Node {
	if len(x.Shape) == 0 {
		return ir.Add(x, p.randomVariable(p.randomShape(1+p.IntN(3))))
	}
	axis := p.IntN(len(x.Shape))
	length := x.Shape[axis]
	switch p.IntN(16) {
	case 0:
		return ir.Map(pick(p, []kernel.Op{kernel.Tanh, kernel.Sigmoid, kernel.Softplus, kernel.Sin}), x)
	case 1, 2:
		op := pick(p, []kernel.Op{kernel.Add, kernel.Sub})
		return ir.Map(op, ir.Mul(ir.Sigmoid(x), p.broadcastOperand(x)), p.broadcastOperand(x))
	case 3:
		return ir.Sub(p.broadcastOperand(x), ir.StopGradient(x))
	case 4:
		return ir.Mean(x, p.Perm(len(x.Shape))[:1+p.IntN(len(x.Shape))]...)
	case 5:
		return ir.LogSumExp(x, axis)
	case 6:
		return ir.Transpose(x, p.Perm(len(x.Shape))...)
	case 7:
		start, step := p.IntN(length)/2, 1+p.IntN(2)
		return ir.Slice(x, axis, start, 1+(length-1-start)/step, step)
	case 8:
		return ir.Concat(axis, x, ir.Expand(p.broadcastOperand(x), x.Shape))
	case 9:
		return ir.Reshape(x, pick(p, []ir.Shape{{x.Shape.Size()}, {length, x.Shape.Size() / length}}))
	case 10:
		indexCount := min(pick(p, p.lengths), 1+maxNodeSize*length/x.Shape.Size())
		return ir.Take(x, p.randomIndex(ir.Shape{indexCount}, length), axis, "take")
	case 11:
		key := p.graph.Var("key", ir.Int, nil).Seed(p.Uint64())
		return ir.Add(x, ir.Noise(pick(p, []kernel.Op{kernel.Normal, kernel.Uniform}), p.typ, x.Shape, key))
	case 12:
		return p.addWindowsOrCustomCall(x, axis)
	case 13:
		y := p.addProduct(x)
		return ir.Add(ir.Sum(ir.Mul(ir.Sigmoid(y), y), -2), ir.Sigmoid(ir.Mean(y, -2)))
	}
	return p.addProduct(x)
}

func (p *randomProgram) addWindowsOrCustomCall(x *ir.Node, axis int) *ir.Node {
	if width := 3; x.Shape[axis] > width {
		strides := x.Shape.Strides()
		shape := append(x.Shape.WithDim(axis, x.Shape[axis]-width+1), width)
		return ir.View(x, ir.Layout{Shape: shape, Strides: append(strides, strides[axis])})
	}
	identity := &ir.CustomCall{
		Do: func(dst unsafe.Pointer, args []unsafe.Pointer) error {
			bytes := x.Shape.Size() * x.Type.Size()
			copy(unsafe.Slice((*byte)(dst), bytes), unsafe.Slice((*byte)(args[0]), bytes))
			return nil
		},
		Pullback: func(_ []*ir.Node, _, grad *ir.Node) []*ir.Node { return []*ir.Node{grad} },
	}
	return identity.Apply(x.Type, x.Shape, x)
}

func (p *randomProgram) addProduct(x *ir.Node) *ir.Node {
	x = ir.Reshape(x, x.Shape.PadRank(max(2, len(x.Shape))))
	depth, cols := x.Shape[len(x.Shape)-1], pick(p, p.lengths)
	if cols*x.Shape.Size() > 20*maxNodeSize {
		cols = p.lengths[1]
	}
	w := ir.Transpose(p.randomVariable(ir.Shape{cols, depth}), 1, 0)
	if p.IntN(2) == 0 {
		w = p.randomVariable(ir.Shape{depth, cols})
	}
	return ir.Scale(ir.MatMul(x, w), 1/float64(depth))
}

// buildAssigns returns a step of gradient descent on the program, with some of its nodes as further results.
func (p *randomProgram) buildAssigns() (assigns []Assign) {
	last := p.nodes[len(p.nodes)-1]
	for i, g := range ir.Grad(ir.Sigmoid(last), p.variables...) {
		switch v := p.variables[i]; p.IntN(4) {
		case 0:
			assigns = append(assigns, Assign{v, ir.Add(v, g)})
		case 1:
			assigns = append(assigns, Assign{v.ZerosLike("grad"), g})
		case 2:
			if other := pick(p, p.nodes); other.Shape.Equal(v.Shape) {
				assigns = append(assigns, Assign{v, other})
			}
		}
	}
	for _, n := range []*ir.Node{last, pick(p, p.nodes)} {
		assigns = append(assigns, Assign{n.ZerosLike("value"), n})
	}
	return assigns
}
