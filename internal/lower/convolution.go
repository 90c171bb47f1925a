package lower

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// Gorgonia's images are NCHW: (batch, channels, height, width). Convolution and pooling store them as NHWC, where the
// rows of a window are long contiguous runs for the vector kernels, and return a transposed view. Elementwise ops
// preserve that order, so a stack of layers transposes only its input and its output.

func channelsLast(x *ir.Node) *ir.Node  { return ir.Transpose(x, 0, 2, 3, 1) }
func channelsFirst(x *ir.Node) *ir.Node { return ir.Transpose(x, 0, 3, 1, 2) }

// preserveChannelOrder wraps an elementwise rule so that it runs in NHWC order if an argument is stored that way.
func preserveChannelOrder(r rule) rule {
	transposed := func(x *ir.Node) bool {
		return len(x.Shape) == 4 && x.Kind == ir.KindView && x.Args[0].Shape.Size() == x.Shape.Size() &&
			x.Layouts[0].Strides[1] == 1 && channelsLast(x) == ir.Reshape(x.Args[0], channelsLast(x).Shape)
	}
	return func(s opContext, args []*ir.Node) *ir.Node {
		if !slices.ContainsFunc(args, transposed) {
			return r(s, args)
		}
		for i, x := range args {
			if len(x.Shape) == 4 {
				args[i] = channelsLast(x)
			}
		}
		return channelsFirst(r(s, args))
	}
}

// A windowSpec describes a sliding window along one axis of an image.
type windowSpec struct{ size, stride, dilation, padBefore, padAfter int }

func (s windowSpec) addPadding(length int) int { return s.padBefore + length + s.padAfter }

// countWindows returns the number of windows along an axis of the given length, before padding.
func (s windowSpec) countWindows(length int) int {
	return (s.addPadding(length)-s.dilation*(s.size-1)-1)/s.stride + 1
}

// viewWindows views images, padded with fill, as (batch, rows, columns, channels, window height, window width).
func viewWindows(x *ir.Node, rows, columns windowSpec, fill float64) *ir.Node {
	if len(x.Shape) != 4 {
		ir.Fail("images need four axes, not shape %v", x.Shape)
	}
	rowCount, columnCount := rows.countWindows(x.Shape[2]), columns.countWindows(x.Shape[3])
	x = channelsLast(x)
	padded := x.Shape.WithDim(1, rows.addPadding(x.Shape[1])).WithDim(2, columns.addPadding(x.Shape[2]))
	rowStride, pixelStride := padded[2]*padded[3], padded[3]
	if !padded.Equal(x.Shape) {
		offset := rows.padBefore*rowStride + columns.padBefore*pixelStride
		inside := ir.Layout{Shape: x.Shape, Strides: padded.Strides(), Offset: offset}
		x = ir.Embed(padded, []*ir.Node{x}, []ir.Layout{inside})
		if fill != 0 {
			inside.Shape, inside.Strides = inside.Shape[1:], inside.Strides[1:]
			mask := ir.Embed(padded[1:], []*ir.Node{ir.Expand(x.Const(1), inside.Shape)}, []ir.Layout{inside})
			x = ir.Select(mask, x, x.Const(fill))
		}
	}
	return ir.View(x, ir.Layout{
		Shape: ir.Shape{padded[0], rowCount, columnCount, padded[3], rows.size, columns.size},
		Strides: []int{
			padded[1] * rowStride, rows.stride * rowStride, columns.stride * pixelStride, 1,
			rows.dilation * rowStride, columns.dilation * pixelStride,
		},
	})
}

func (s opContext) getConvolutionWindows() (rows, columns windowSpec) {
	get := s.intField
	return windowSpec{get("h"), get("strideH"), get("dilationH"), get("padH"), get("padH")},
		windowSpec{get("w"), get("strideW"), get("dilationW"), get("padW"), get("padW")}
}

func lowerIm2col(s opContext, args []*ir.Node) *ir.Node {
	rows, columns := s.getConvolutionWindows()
	return viewWindows(args[0], rows, columns, 0)
}

// lowerConvolution returns patches·filters if patches is an im2col matrix, with one window in each row, and otherwise
// nil. It permutes the summed axis so that the windows are gathered in long contiguous runs.
func lowerConvolution(patches, filters *ir.Node) *ir.Node {
	const minRunLength = 8
	if patches.Kind != ir.KindView || len(patches.Shape) != 2 || len(filters.Shape) != 2 {
		return nil
	}
	w, rows, depth := patches.Args[0], patches.Shape[0], patches.Shape[1]
	if len(w.Shape) != 6 || !patches.Layouts[0].Contiguous(w.Shape.Size()) || w.Shape[3:].Size() != depth ||
		filters.Shape[0] != depth {
		return nil
	}
	if w.Shape[3]*w.Shape[5] < minRunLength { // with few channels, the long runs are the image's rows
		return ir.MatMul(ir.MatrixTranspose(ir.Reshape(ir.Transpose(w, 3, 4, 5, 0, 1, 2), ir.Shape{depth, rows})), filters)
	}
	expanded := ir.Reshape(filters, slices.Concat(w.Shape[3:], filters.Shape[1:]))
	filters = ir.Reshape(ir.Transpose(expanded, 1, 2, 0, 3), filters.Shape)
	return ir.MatMul(ir.Reshape(ir.Transpose(w, 0, 1, 2, 4, 5, 3), patches.Shape), filters)
}

// viewPoolingWindows follows Gorgonia in putting the south and east padding first.
func (s opContext) viewPoolingWindows(x *ir.Node, fill float64) *ir.Node {
	rows := windowSpec{s.intField("h"), s.intField("strideH"), 1, s.intField("padSouth"), s.intField("padNorth")}
	columns := windowSpec{s.intField("w"), s.intField("strideW"), 1, s.intField("padEast"), s.intField("padWest")}
	return viewWindows(x, rows, columns, fill)
}

// lowerMaxPool unrolls the maximum over a small window, so that the first of equal elements gets the gradient.
func lowerMaxPool(s opContext, args []*ir.Node) *ir.Node {
	const maxUnrolledCells = 64
	if len(args[0].Shape) == 4 {
		// ReLU commutes with max pooling, and has fewer elements to compute after it.
		if x := channelsLast(args[0]); x.Is(kernel.Max) && x.Args[1].Kind == ir.KindConst {
			pooled := lowerMaxPool(s, []*ir.Node{channelsFirst(x.Args[0])})
			return channelsFirst(ir.Max(channelsLast(pooled), x.Args[1]))
		}
	}
	w := s.viewPoolingWindows(args[0], math.Inf(-1))
	if w.Shape[4]*w.Shape[5] > maxUnrolledCells {
		return channelsFirst(ir.Reshape(ir.ReduceMax(w, 4, 5), w.Shape[:4]))
	}
	var maximum *ir.Node
	for i := range w.Shape[4] {
		for j := range w.Shape[5] {
			cell := ir.Reshape(ir.Slice(ir.Slice(w, 4, i, 1, 1), 5, j, 1, 1), w.Shape[:4])
			if maximum == nil {
				maximum = cell
			} else {
				maximum = ir.Max(maximum, cell)
			}
		}
	}
	return channelsFirst(maximum)
}

// lowerAveragePool counts padding as zeros.
func lowerAveragePool(s opContext, args []*ir.Node) *ir.Node {
	w := s.viewPoolingWindows(args[0], 0)
	return channelsFirst(ir.Reshape(ir.Mean(w, 4, 5), w.Shape[:4]))
}

func lowerUpsample(s opContext, args []*ir.Node) *ir.Node {
	x, factor := args[0], s.intField("stride")+1
	expanded := ir.Reshape(x, ir.Shape{x.Shape[0], x.Shape[1], x.Shape[2], 1, x.Shape[3], 1})
	return ir.Expand(expanded, expanded.Shape.WithDim(3, factor).WithDim(5, factor))
}
