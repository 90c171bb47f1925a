package ops

import (
	"math"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
)

func TestTransformationsDoNotModifyTheModel(t *testing.T) {
	model, scratch := G.NewGraph(), G.NewGraph()
	z := G.NewVector(model, G.Float64, G.WithName("z"), G.WithShape(2)) // it never has a value
	w := Input(model, "w", list{2, 3})
	y := G.Must(G.Sum(G.Must(G.HadamardProd(w, G.Must(G.Cube(z))))))
	nodes := len(model.AllNodes())

	point, batch := Input(scratch, "at", list{1, 2}), Input(scratch, "many", list{1, 2, 0, 1, 1, 0}, 3, 2)
	called := Call(y, Args{z: point})
	assertValue(t, called, nil, 26)
	assertValue(t, Grad(called, w), dims(2), 1, 8)
	assertValue(t, Grad(called, batch), dims(3, 2), 0, 0, 0, 0, 0, 0)
	assertValue(t, Grad(Grad(called, point), point), dims(2), 12, 36)
	assertValue(t, Batch(y, Args{z: batch}), dims(3), 26, 3, 2)
	assertValue(t, Batch(Grad(called, w), Args{point: batch}), dims(3, 2), 1, 8, 0, 1, 1, 0)
	assertValue(t, Grad(Batch(y, Args{z: batch}), w), dims(2), 2, 9)
	assertValue(t, Call(Grad(called, point), Args{point: In(scratch, w)}), dims(2), 24, 81)
	assertValue(t, Batch(y, Args{z: batch, w: batch}), dims(3), 17, 1, 1)
	assertValue(t, Call(w, Args{z: point}), dims(2), 2, 3)

	direction := Zeros(scratch, "direction", G.Float64, 2)
	hessian := Batch(JVP(Grad(called, point), point, direction), Args{direction: Eye(scratch, G.Float64, 2)})
	assertValue(t, hessian, dims(2, 2), 12, 0, 0, 36)
	assertValue(t, Batch(hessian, Args{point: batch}), dims(3, 2, 2), 12, 0, 0, 36, 0, 0, 0, 18, 12, 0, 0, 0)
	if len(model.AllNodes()) != nodes || called.Graph() != scratch {
		t.Error("the model's graph was edited")
	}
}

func TestGradInAnIntermediateNode(t *testing.T) {
	x := Input(G.NewGraph(), "x", list{1, 2})
	h := Neg(x)
	assertValue(t, Grad(Mul(Neg(h), x), h), dims(2), -1, -2)

	// Forty steps of gradient descent on z²/2, each differentiated in its own starting point.
	z := x
	for range 40 {
		z = Sub(z, Mul(0.1, Grad(Mul(0.5, Square(z)), z)))
	}
	assertValue(t, Grad(z, x), dims(2), math.Pow(0.9, 40), math.Pow(0.9, 40))
}

func TestNoiseUnderTransformations(t *testing.T) {
	g := G.NewGraph()
	x := Input(g, "x", list{1, 1, 1, 1})
	for _, y := range []*Node{Mul(x, Normal(g, G.Float64, 4)), G.Must(G.Dropout(x, 0.5))} {
		assertValue(t, Sub(Call(y, Args{x: Mul(x, 2)}), Mul(y, 2)), dims(4), 0, 0, 0, 0)
		rows := Batch(y, Args{x: Full(g, G.Float64, 1, 100, 4)})
		assertValue(t, Less(Min(rows, 0), Max(rows, 0)), dims(4), 1, 1, 1, 1)
	}
}

func TestTerms(t *testing.T) {
	g := G.NewGraph()
	z, x := Input(g, "z", list{1, 2, 3}), Const(g, list{1, 0, 2, 1}, 4)
	y := Sub(Mul(2, Sum(Exp(z))), Mean(Square(Sub(x, Take(z, Const(g, []int{0, 0, 1, 2}), 0)))))
	terms, err := Terms(y, z)
	if err != nil || len(terms) != 2 {
		t.Fatalf("got %d terms and the error %v", len(terms), err)
	}
	assertValue(t, terms[0], dims(3), 2*math.E, 2*math.Exp(2), 2*math.Exp(3))
	assertValue(t, Call(terms[1], Args{z: Full(g, G.Float64, 0, 3)}), dims(4), -0.25, 0, -1, -0.25)
}

func TestTermsAllocateLinearly(t *testing.T) {
	countAllocations := func(termCount int) float64 {
		z := Input(G.NewGraph(), "z", list{1, 2})
		y := Sum(z)
		for i := range termCount {
			y = Add(y, Sum(Sin(Add(z, i))))
		}
		return testing.AllocsPerRun(1, func() {
			terms, err := Terms(y, z)
			if err == nil {
				_, err = autodiff.Compile(autodiff.Value(Concat(0, terms...)))
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
	if small, large := countAllocations(50), countAllocations(200); large > 6*small {
		t.Errorf("%v allocations for 50 terms and %v for 200, expected at most 6 times as many", small, large)
	}
}

func TestLongChain(t *testing.T) {
	x := Scalar(G.NewGraph(), "x", 0.5)
	y, value, slope := x, 0.5, 1.0
	for range 3000 {
		y, value, slope = Relu(Sin(y)), math.Sin(value), slope*math.Cos(value)
	}
	actual, err := autodiff.Eval(autodiff.Gradient(y, x))
	if err != nil || math.Abs(actual[0]/slope-1) > 1e-9 {
		t.Errorf("got %v and the error %v, expected %v", actual, err, slope)
	}
}

func TestDependsOn(t *testing.T) {
	g := G.NewGraph()
	z, w, other := Scalar(g, "z", 1.0), Scalar(g, "w", 1.0), Scalar(G.NewGraph(), "other", 1.0)
	y := Call(Mul(z, w), Args{z: other})
	for x, expected := range map[*Node]bool{z: false, w: true, other: true, y: true} {
		if actual, err := DependsOn(y, x); actual != expected || err != nil {
			t.Errorf("for %s got %v and the error %v", x.Name(), actual, err)
		}
	}
}
