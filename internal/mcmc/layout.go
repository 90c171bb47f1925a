package mcmc

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// A layout describes how the latents are divided into chains and independent rows.
type layout struct {
	graph      *ir.Graph
	dtype      ir.Type
	latents    []*ir.Node
	chainCount int      // 0 means one chain and no chain axis
	rowCount   int      // the number of V's terms
	rowSize    int      // the number of latent elements in a row
	rowShape   ir.Shape // an element for each row of each chain
	poolsRows  bool
}

func newLayout(config Config) layout {
	v := config.Potential
	l := layout{graph: v.Graph, dtype: v.Type, latents: config.Latent, chainCount: config.Chains}
	if l.rowCount = v.Shape.Size(); l.rowCount > 1 {
		l.rowShape, l.poolsRows = ir.Shape{l.rowCount}, config.PoolRows
	}
	l.rowShape = l.addChainAxis(l.rowShape)
	for _, x := range l.latents {
		l.rowSize += x.Shape.Size() / l.rowCount
	}
	return l
}

// Rows returns the number of V's terms.
func (l *layout) Rows() int { return l.rowCount }

func (l *layout) addChainAxis(s ir.Shape) ir.Shape {
	if l.chainCount == 0 {
		return s
	}
	return s.PrependAxis(l.chainCount)
}

// poolShape returns the shape of a parameter that is adapted for a tensor of shape s.
func (l *layout) poolShape(s ir.Shape) ir.Shape {
	if l.poolsRows {
		return s.WithDim(len(l.rowShape)-1, 1)
	}
	return s
}

// reduceRows applies a reduction, such as ir.Sum, to the elements of each row of x.
func (l *layout) reduceRows(reduce func(*ir.Node, ...int) *ir.Node, x *ir.Node) *ir.Node {
	return ir.Reshape(reduce(x, x.Shape.Axes(l.rowShape.Axes()...)...), l.rowShape)
}

// sumOverChains sums one row of a variable of shape rowShape.
func (l *layout) sumOverChains(v *ir.Node, row int) (sum float64) {
	for k := row; k < v.Shape.Size(); k += l.rowCount {
		sum += v.At(k)
	}
	return sum
}

// substitute returns the expressions with position substituted for the latents.
func (l *layout) substitute(position []*ir.Node, expressions ...*ir.Node) []*ir.Node {
	if l.chainCount == 0 {
		return ir.Substitute(l.mapLatents(position), expressions...)
	}
	return ir.Batch(l.chainCount, l.mapLatents(position), expressions...)
}

func (l *layout) mapLatents(position []*ir.Node) map[*ir.Node]*ir.Node {
	replacements := map[*ir.Node]*ir.Node{}
	for i, x := range l.latents {
		replacements[x] = position[i]
	}
	return replacements
}

func (l *layout) newVariable(name string, shape ir.Shape) *ir.Node {
	return l.graph.Var(name, l.dtype, shape)
}

// broadcastRows reshapes a value for each row so that it broadcasts over the elements of x.
func broadcastRows(perRow, x *ir.Node) *ir.Node {
	if perRow.Shape.Size() == 1 {
		return ir.Reshape(perRow, nil)
	}
	return ir.Reshape(perRow, slices.Concat(perRow.Shape, ir.Shape{}.PadRank(len(x.Shape)-len(perRow.Shape))))
}

// selectRows takes the rows of yes where mask is not 0, and those of no elsewhere.
func selectRows(mask *ir.Node, yes, no []*ir.Node) []*ir.Node {
	return mapIndexed(no, func(i int, x *ir.Node) *ir.Node { return ir.Select(broadcastRows(mask, x), yes[i], x) })
}

// averageTo averages x down to a shape that broadcasts to its own.
func averageTo(x *ir.Node, shape ir.Shape) *ir.Node {
	return ir.Scale(ir.SumTo(x, shape), float64(shape.Size())/float64(x.Shape.Size()))
}

// reduceMaxAll returns the largest element of x, as a scalar.
func reduceMaxAll(x *ir.Node) *ir.Node {
	return ir.Reshape(ir.ReduceMax(ir.Reshape(x, ir.Shape{x.Shape.Size()}), 0), nil)
}
