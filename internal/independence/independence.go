// Package independence tests whether each row of a function's outputs depends only on the same row of its inputs,
// that is, whether the Jacobian is block diagonal.
//
// If it is, scaling the cotangent of each output row by a weight scales the same row of the vector-Jacobian product by
// that weight. The test uses random powers of two, so the scaling is exact, and it costs four reverse passes for any
// number of rows. It is local: it misses a dependence whose derivative is zero or not finite at the current values.
package independence

import (
	"math"
	"math/rand/v2"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// Config describes the function to test. The elements of each output and input, in row-major order, form RowCount rows
// of equal length. To test that a scalar is a sum of one term per row, pass its gradient as Outputs.
type Config struct {
	RowCount int
	Outputs  []*ir.Node // of a floating-point type
	Inputs   []*ir.Node // floating-point variables
	At       []*ir.Node // the value of each input, with the same shape; nil means the inputs themselves
}

// A Coupling is an input element that affects the output of another row.
type Coupling struct {
	Input *ir.Node
	Index int // of the element, in row-major order
	Row   int // of the element
}

// A Checker is a compiled test of row independence. It is for one goroutine at a time.
type Checker struct {
	inputs   []*ir.Node
	weights  *ir.Node    // one per row
	products []*ir.Node  // for each input, the vector-Jacobian product divided by the weights
	expected [][]float64 // the products with weights of 1
	plan     *exec.Plan
	random   *rand.Rand
}

// NewChecker compiles the test.
func NewChecker(config Config) (_ *Checker, err error) {
	defer ir.Catch(&err)
	graph, rowCount := config.Inputs[0].Graph, config.RowCount
	c := &Checker{inputs: config.Inputs, random: rand.New(rand.NewPCG(0, 0))}
	c.weights = graph.Var("weights", config.Inputs[0].Type, ir.Shape{rowCount, 1})
	expandWeights := func(x *ir.Node) *ir.Node {
		return ir.Expand(ir.Convert(c.weights, x.Type), ir.Shape{rowCount, x.Shape.Size() / rowCount})
	}

	// Random coefficients keep the derivatives of one row's outputs from cancelling, as those of a softmax would.
	var cotangents []*ir.Node
	random := rand.New(rand.NewPCG(1, 2))
	for _, y := range config.Outputs {
		coefficients := graph.Var("coefficients", y.Type, ir.Shape{y.Shape.Size() / rowCount})
		for j := range coefficients.Shape.Size() {
			coefficients.Set(j, 1+random.Float64())
		}
		cotangents = append(cotangents, ir.Reshape(ir.Mul(expandWeights(y), coefficients), y.Shape))
	}
	replacements := map[*ir.Node]*ir.Node{}
	for i, value := range config.At {
		replacements[config.Inputs[i]] = value
	}
	var body []exec.Assign
	for _, product := range ir.Substitute(replacements, ir.Pullback(config.Outputs, cotangents, config.Inputs)...) {
		weights := expandWeights(product)
		result := weights.ZerosLike("vector-Jacobian product")
		c.products, c.expected = append(c.products, result), append(c.expected, make([]float64, result.Shape.Size()))
		body = append(body, exec.Assign{Dst: result, Src: ir.Div(ir.Reshape(product, weights.Shape), weights)})
	}
	c.plan, err = exec.Compile(body...)
	return c, err
}

// FindCoupling runs the test at the current values of the variables. If the rows are independent, it returns nil and
// allocates nothing.
func (c *Checker) FindCoupling() (*Coupling, error) {
	const trialCount, exponentCount = 3, 16
	c.weights.Fill(1)
	if err := c.plan.Run(); err != nil {
		return nil, err
	}
	for i, expected := range c.expected {
		for j := range expected {
			expected[j] = c.products[i].At(j)
		}
	}
	for range trialCount {
		for row := range c.weights.Shape.Size() {
			c.weights.Set(row, math.Ldexp(1, c.random.IntN(exponentCount)))
		}
		if err := c.plan.Run(); err != nil {
			return nil, err
		}
		for i, product := range c.products {
			if j := findMismatch(product, c.expected[i]); j >= 0 {
				return &Coupling{Input: c.inputs[i], Index: j, Row: j / product.Shape[1]}, nil
			}
		}
	}
	return nil, nil
}

// findMismatch returns the index of the first finite element of v that differs from the expected one, or −1.
func findMismatch(v *ir.Node, expected []float64) int {
	const relativeTolerance, absoluteTolerance = 1e-4, 1e-20
	for j, e := range expected {
		actual := v.At(j)
		if math.Abs(actual-e) > relativeTolerance*math.Abs(e)+absoluteTolerance && !math.IsInf(actual, 0) {
			return j
		}
	}
	return -1
}
