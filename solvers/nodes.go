package solvers

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// θ is a list of tensors. These functions treat such a list as one vector.

func mapNodes(nodes []*ir.Node, f func(*ir.Node) *ir.Node) []*ir.Node {
	out := make([]*ir.Node, len(nodes))
	for i, n := range nodes {
		out[i] = f(n)
	}
	return out
}

func zipNodes(f func(a, b *ir.Node) *ir.Node, as, bs []*ir.Node) []*ir.Node {
	out := make([]*ir.Node, len(as))
	for i, a := range as {
		out[i] = f(a, bs[i])
	}
	return out
}

func substitutionMap(keys, values []*ir.Node) map[*ir.Node]*ir.Node {
	with := make(map[*ir.Node]*ir.Node, len(keys))
	for i, key := range keys {
		with[key] = values[i]
	}
	return with
}

func zerosLike(nodes []*ir.Node, name string) []*ir.Node {
	return mapNodes(nodes, func(n *ir.Node) *ir.Node { return n.ZerosLike(name) })
}

func take(table, index *ir.Node) *ir.Node { return ir.Take(table, index, 0, table.Name) }

func takeEach(tables []*ir.Node, index *ir.Node) []*ir.Node {
	return mapNodes(tables, func(table *ir.Node) *ir.Node { return take(table, index) })
}

func toFloat64(x *ir.Node) *ir.Node { return ir.Convert(x, ir.Float64) }

func scaleEach(nodes []*ir.Node, factor *ir.Node) []*ir.Node {
	return mapNodes(nodes, func(n *ir.Node) *ir.Node { return ir.Mul(n, ir.Convert(factor, n.Type)) })
}

// norm is the Euclidean norm of all the elements, as a float64.
func norm(nodes []*ir.Node) *ir.Node {
	sum := nodes[0].Graph.Const(ir.Float64, 0)
	for _, n := range nodes {
		sum = ir.Add(sum, toFloat64(ir.SumAll(ir.Square(n))))
	}
	return ir.Sqrt(sum)
}

func assignEach(dst, src []*ir.Node) (assigns []exec.Assign) {
	for i := range dst {
		if dst[i] != src[i] {
			assigns = append(assigns, exec.Assign{Dst: dst[i], Src: src[i]})
		}
	}
	return assigns
}

func accumulate(sum, term *ir.Node) exec.Assign {
	return exec.Assign{Dst: sum, Src: ir.Add(sum, ir.Convert(term, sum.Type))}
}

func sources(assigns []exec.Assign) (nodes []*ir.Node) {
	for _, a := range assigns {
		nodes = append(nodes, a.Src)
	}
	return nodes
}

func compilePlan(assigns ...exec.Assign) *exec.Plan { return mustValue(exec.Compile(assigns...)) }

func clearEach(vars []*ir.Node) {
	for _, v := range vars {
		clear(v.Bytes())
	}
}

func copyEach(dst, src []*ir.Node) {
	for i, v := range dst {
		copy(v.Bytes(), src[i].Bytes())
	}
}

func buffersOf(vars []*ir.Node) (buffers [][]byte) {
	for _, v := range vars {
		buffers = append(buffers, v.Bytes())
	}
	return buffers
}

func countElements(nodes []*ir.Node) (count int) {
	for _, n := range nodes {
		count += n.Shape.Size()
	}
	return count
}

// A compiledScalar is a scalar expression that is evaluated on demand.
type compiledScalar struct {
	value *ir.Node
	plan  *exec.Plan
}

func newCompiledScalar(x *ir.Node) compiledScalar {
	value := x.ZerosLike("scalar")
	return compiledScalar{value, compilePlan(exec.Assign{Dst: value, Src: x})}
}

func (c compiledScalar) evaluate() (float64, error) {
	err := c.plan.Run()
	return c.value.At(0), err
}

func flattenNew(vars []*ir.Node) []float64 {
	return flatten(make([]float64, countElements(vars)), vars)
}

// flatten copies the elements of vars to vector, and returns it.
func flatten(vector []float64, vars []*ir.Node) []float64 {
	rest := vector
	for _, v := range vars {
		if v.Type == ir.Float64 {
			copy(rest, ir.Elements[float64](v))
		} else {
			for j, x := range ir.Elements[float32](v) {
				rest[j] = float64(x)
			}
		}
		rest = rest[v.Shape.Size():]
	}
	return vector
}

// unflatten is the inverse of flatten.
func unflatten(vars []*ir.Node, vector []float64) {
	for _, v := range vars {
		count := v.Shape.Size()
		for j, x := range vector[:count] {
			v.Set(j, x)
		}
		vector = vector[count:]
	}
}

// elementName names an element of a flattened θ.
func elementName(params []*ir.Node, index int) string {
	for index >= params[0].Shape.Size() {
		index, params = index-params[0].Shape.Size(), params[1:]
	}
	return params[0].ElementName(index)
}

func destinations(assigns []exec.Assign) (vars []*ir.Node) {
	for _, a := range assigns {
		vars = append(vars, a.Dst)
	}
	return vars
}

// scaleRows multiplies each slice along the first axis by an element of factor, or by its only one.
func scaleRows(nodes []*ir.Node, factor *ir.Node) (scaled []*ir.Node) {
	for _, n := range nodes {
		scaled = append(scaled, ir.Mul(n, ir.ReshapeToAxis(ir.Convert(factor, n.Type), 0, len(n.Shape))))
	}
	return scaled
}

// addRows adds to the rows of each table that index names.
func addRows(tables []*ir.Node, index *ir.Node, rows []*ir.Node) []exec.Assign {
	return assignEach(tables, zipNodes(func(table, x *ir.Node) *ir.Node {
		return ir.Add(table, ir.Scatter(x, ir.ReshapeToAxis(index, 0, len(x.Shape)), 0, table.Shape, table.Name))
	}, tables, rows))
}
