package ir

import "unsafe"

// Input is a variable without memory. The caller points its Data at a value, or replaces it with Substitute.
func (g *Graph) Input(name string, t Type, shape Shape) *Node {
	return g.addNode(Node{Kind: KindVar, Type: t, Shape: shape, Name: name})
}

// Var is a variable with zeroed memory of its own. It Fails if CheckMemory refuses the size.
func (g *Graph) Var(name string, t Type, shape Shape) *Node {
	v := g.Input(name, t, shape)
	if err := CheckMemory(float64(shape.Size() * t.Size())); err != nil {
		Fail("variable %q, %s, %w", name, v.Describe(), err)
	}
	v.Data = Alloc(shape.Size() * t.Size())
	return v
}

// Iota is the constant vector 0, 1, … n−1.
func (g *Graph) Iota(t Type, n int) *Node {
	v := g.Var("count", t, Shape{n})
	for i := range n {
		v.Set(i, float64(i))
	}
	return v
}

// ZerosLike is a new zeroed variable of n's type and shape.
func (n *Node) ZerosLike(name string) *Node { return n.Graph.Var(name, n.Type, n.Shape) }

// Elements is the memory of a variable, whose type must be T.
func Elements[T float32 | float64 | int](v *Node) []T {
	return unsafe.Slice((*T)(v.Data), v.Shape.Size())
}

// Bytes is the memory of a variable.
func (n *Node) Bytes() []byte {
	return unsafe.Slice((*byte)(n.Data), n.Shape.Size()*n.Type.Size())
}

// At reads element i of a variable.
func (n *Node) At(i int) float64 {
	switch n.Type {
	case Float32:
		return float64(Elements[float32](n)[i])
	case Float64:
		return Elements[float64](n)[i]
	default:
		return float64(Elements[int](n)[i])
	}
}

// Set writes element i of a variable.
func (n *Node) Set(i int, value float64) {
	switch n.Type {
	case Float32:
		Elements[float32](n)[i] = float32(value)
	case Float64:
		Elements[float64](n)[i] = value
	default:
		Elements[int](n)[i] = int(value)
	}
}

// Fill writes one value to every element of a variable, and returns the variable.
func (n *Node) Fill(value float64) *Node {
	n.Set(0, value)
	for all, filled := n.Bytes(), n.Type.Size(); filled < len(all); filled *= 2 {
		copy(all[filled:], all[:filled])
	}
	return n
}

// Floats returns a copy of the elements of a variable, converted to float64.
func (n *Node) Floats() []float64 {
	values := make([]float64, n.Shape.Size())
	for i := range values {
		values[i] = n.At(i)
	}
	return values
}

// Seed sets a noise key. The seed is hashed by the finaliser of SplitMix64, so that adjacent seeds do not reach the
// same keys through Advance.
func (n *Node) Seed(seed uint64) *Node {
	z := seed + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	*(*int)(n.Data) = int(z ^ z>>31)
	return n
}

// Advance increments a noise key, which gives new draws.
func (n *Node) Advance() { *(*int)(n.Data)++ }
