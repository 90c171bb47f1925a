package chart

import (
	"image/color"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

const surfaceNodeCount = 60

// A Surface is a function of two variables, drawn as contours.
type Surface struct {
	xs, ys []float64
	z      *mat.Dense
}

// NewSurface tabulates f on a rectangle a little larger than the series need.
func NewSurface(series []Series, f func(x, y float64) float64) *Surface {
	var all plotter.XYs
	for _, s := range series {
		all = append(all, s.Points...)
	}
	x0, x1, y0, y1 := plotter.XYRange(all)
	pad := max(0.25*(x1-x0), 0.25*(y1-y0), 0.05)
	padded := func(low, high float64) []float64 {
		return floats.Span(make([]float64, surfaceNodeCount), low-pad, high+pad)
	}
	s := &Surface{xs: padded(x0, x1), ys: padded(y0, y1), z: mat.NewDense(surfaceNodeCount, surfaceNodeCount, nil)}
	s.z.Apply(func(i, j int, _ float64) float64 { return f(s.xs[i], s.ys[j]) }, s.z)
	return s
}

// newContours places the levels more densely near the maximum, so that a flat maximum is resolved.
func (s *Surface) newContours() *plotter.Contour {
	sorted := slices.Sorted(slices.Values(s.z.RawMatrix().Data))
	var levels []float64
	for _, r := range floats.Span(make([]float64, 12), 0.97, 0.1) {
		levels = append(levels, sorted[int((1-r*r)*float64(len(sorted)))])
	}
	c := plotter.NewContour(contourGrid{s}, slices.Compact(levels), nil)
	c.LineStyles = []draw.LineStyle{{Color: color.Gray{Y: 170}, Width: 0.6}}
	return c
}

// A contourGrid adapts a Surface to plotter.GridXYZ.
type contourGrid struct{ *Surface }

func (g contourGrid) Dims() (c, r int)   { return g.z.Dims() }
func (g contourGrid) Z(c, r int) float64 { return g.z.At(c, r) }
func (g contourGrid) X(c int) float64    { return g.xs[c] }
func (g contourGrid) Y(r int) float64    { return g.ys[r] }
