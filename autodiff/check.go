package autodiff

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A GradientError reports an element of a gradient that disagrees with its finite-difference estimate.
type GradientError struct {
	Input               *gorgonia.Node
	Index               int // row-major index of the element
	Gradient, Estimated float64
}

func (e *GradientError) Error() string {
	element := fmt.Sprintf("element %d of %s", e.Index, lower.Name(e.Input))
	if e.Input != nil && lower.GivenName(e.Input) != "" {
		element = ir.ElementName(e.Input.Name(), ir.Shape(e.Input.Shape()).Unravel(e.Index))
	}
	return fmt.Sprintf("autodiff: the gradient with respect to %s is %g, but finite differences give %g",
		element, e.Gradient, e.Estimated)
}

// CheckGradient compares the derivatives of y with central differences, at the current values of the inputs wrt.
// It returns a *GradientError for the first mismatch. Use it to test a custom op, in float64 and at a point where y is
// differentiable. It evaluates y four times for each element of wrt, and changes no input.
//
// The elements of y are summed with unequal weights, to detect a derivative rule that permutes them.
func CheckGradient(y *gorgonia.Node, wrt ...*gorgonia.Node) error {
	var c gradientChecker
	err := ir.Try(func() { c.compile(y, wrt) })
	if err == nil {
		err = c.backward.Run()
	}
	for i := 0; i < len(wrt) && err == nil; i++ {
		for j, gradient := range c.gradients[i].Dst.Floats() {
			estimate, tolerance := c.estimateDerivative(c.inputs[i], j)
			if err = c.err; err != nil {
				break
			}
			if !(math.Abs(gradient-estimate) <= tolerance) {
				return &GradientError{Input: wrt[i], Index: j, Gradient: gradient, Estimated: estimate}
			}
		}
	}
	return wrapError(err)
}

// A gradientChecker differentiates a weighted sum of the elements of result, by reverse mode and by finite differences.
type gradientChecker struct {
	forward, backward *exec.Plan
	result, weights   *ir.Node
	inputs            []*ir.Node // copies of the inputs
	gradients         []exec.Assign
	err               error // of the first run of forward that failed
}

// compile may Fail.
func (c *gradientChecker) compile(y *gorgonia.Node, wrt []*gorgonia.Node) {
	l := lower.New()
	lower.CheckFloat(y)
	if len(wrt) == 0 {
		ir.Fail("wrt is empty: list the inputs with respect to which to check the gradient of %s", lower.Name(y))
	}
	out := l.MustLower(y)
	for _, x := range wrt {
		lower.CheckFloat(x)
		input, err := l.Feed(x)
		ir.FailOnError(err)
		if err := lower.Load(input, x.Value()); err != nil {
			ir.Fail("%s %w", lower.Name(x), err)
		}
		c.inputs = append(c.inputs, input)
	}
	c.weights = out.ZerosLike("weights")
	for i, random := 0, rand.New(rand.NewPCG(1, 1)); i < out.Shape.Size(); i++ {
		c.weights.Set(i, 0.5+random.Float64())
	}
	for _, g := range ir.Pullback([]*ir.Node{out}, []*ir.Node{c.weights}, c.inputs) {
		c.gradients = append(c.gradients, exec.Assign{Dst: g.ZerosLike("gradient"), Src: g})
	}
	c.result = out.ZerosLike("y")
	var err error
	c.forward, err = exec.Compile(exec.Assign{Dst: c.result, Src: out})
	ir.FailOnError(err)
	ir.FailOnError(l.Bind())
	c.backward, err = exec.Compile(c.gradients...)
	ir.FailOnError(err)
}

// estimateDerivative applies Richardson extrapolation to two central differences in element i of x.
// The tolerance is their difference plus a bound on the rounding error.
func (c *gradientChecker) estimateDerivative(x *ir.Node, i int) (derivative, tolerance float64) {
	epsilon := 0x1p-52
	if x.Type == ir.Float32 || c.result.Type == ir.Float32 {
		epsilon = 0x1p-23
	}
	step := math.Cbrt(epsilon) * max(math.Abs(x.At(i)), 1)
	coarse, _ := c.computeCentralDifference(x, i, step)
	fine, magnitude := c.computeCentralDifference(x, i, step/2)
	derivative = fine + (fine-coarse)/3
	return derivative, math.Abs(fine-coarse) + 32*epsilon*magnitude/step + math.Sqrt(epsilon)*math.Abs(derivative)
}

// computeCentralDifference also returns the scale of its rounding error: the summed magnitude of the elements of the
// result that changed, and at least 1.
func (c *gradientChecker) computeCentralDifference(x *ir.Node, i int, step float64) (slope, magnitude float64) {
	centre := x.At(i)
	defer x.Set(i, centre)
	evaluate := func(point float64) (float64, []float64) {
		if x.Set(i, point); c.err == nil {
			c.err = c.forward.Run()
		}
		return x.At(i), c.result.Floats()
	}
	right, above := evaluate(centre + step)
	left, below := evaluate(centre - step)
	for j := range above {
		if above[j] != below[j] {
			slope += c.weights.At(j) * (above[j] - below[j]) / (right - left)
			magnitude += math.Abs(above[j])
		}
	}
	return slope, max(magnitude, 1)
}
