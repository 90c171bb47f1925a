package autodiff_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// The Gamma model: z is standard normal, and x is Gamma with shape 10·sigmoid(a + b·z) and scale 1.
func Example() {
	g := gorgonia.NewGraph()
	x := ops.Input(g, "x", []float64{7.2, 9.1, 4.5})
	z := ops.Zeros(g, "z", gorgonia.Float64, 3)
	a, b := ops.Scalar(g, "a", 2.0), ops.Scalar(g, "b", 0.5)
	shape := ops.Mul(10, ops.Sigmoid(ops.Add(a, ops.Mul(b, z))))
	logJoint := ops.Sum(ops.Add(logpdf.Normal(z, 0, 1), logpdf.Gamma(x, shape, 1)))

	f, err := autodiff.Compile(autodiff.Value(logJoint), autodiff.Gradient(logJoint, a), autodiff.Gradient(logJoint, z))
	if err != nil {
		log.Fatal(err)
	}
	if err := f.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f %.4f %.4f\n", f.Float(0), f.Float(1), f.Floats(2))
	// Output: -9.7445 -0.7003 [-0.0755 0.0475 -0.3222]
}

// A least-squares fit in plain Gorgonia, with one of its solvers.
func ExampleNewMachine() {
	g := gorgonia.NewGraph()
	x, y := ops.Input(g, "x", []float64{1, 0, 1, 1, 1, 2}, 3, 2), ops.Input(g, "y", []float64{1, 3, 5})
	w := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithName("w"), gorgonia.WithShape(2),
		gorgonia.WithInit(gorgonia.Zeroes()))
	residual := gorgonia.Must(gorgonia.Sub(gorgonia.Must(gorgonia.Mul(x, w)), y))
	cost, params := gorgonia.Must(gorgonia.Mean(gorgonia.Must(gorgonia.Square(residual)))), gorgonia.Nodes{w}
	solver := gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.3))

	vm, err := autodiff.NewMachine(cost, params...)
	if err != nil {
		log.Fatal(err)
	}
	for range 200 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(params)); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	fmt.Printf("%.3f\n", w.Value().Data())
	// Output: [1.000 2.000]
}

// Newton's method for √2, with the state updated in place.
func ExampleAssign() {
	x := ops.Scalar(gorgonia.NewGraph(), "x", 1.0)
	y := ops.Sub(ops.Square(x), 2)
	step, err := autodiff.Compile(autodiff.Assign(x, ops.Sub(x, ops.Div(y, ops.Grad(y, x)))))
	for i := 0; i < 5 && err == nil; i++ {
		err = step.Run()
	}
	fmt.Printf("%.9f %v\n", x.Value().Data(), err)
	// Output: 1.414213562 <nil>
}
