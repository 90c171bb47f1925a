package logistic

import (
	"math"
	"os"
	"testing"

	"github.com/sagd-go/sagd/datasets/mnist"
)

func mustMinimise(t *testing.T, set mnist.Set) float64 {
	p, err := New(set)
	if err != nil {
		t.Fatal(err)
	}
	actual, err := p.Minimise(t.Context(), make([]float64, set.Rows*set.Cols))
	if err != nil {
		t.Fatal(err)
	}
	return actual
}

func TestMinimumOfOnePixelMatchesAGridSearch(t *testing.T) {
	set := mnist.Set{Rows: 1, Cols: 2, Pixels: []byte{0, 255, 0, 255, 0, 51}, Labels: []byte{26, 14, 1}}
	actual := mustMinimise(t, set)
	expected := math.Inf(1)
	for w := 0.0; w < 10; w += 1e-5 {
		expected = min(expected, (2*math.Log1p(math.Exp(-w))+math.Log1p(math.Exp(w/5)))/3+Penalty/2*w*w)
	}
	if math.Abs(actual-expected) > 1e-10 {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}

func TestMinimumOfMNIST(t *testing.T) {
	dir := os.Getenv("SAGD_MNIST")
	if dir == "" {
		t.Skip("SAGD_MNIST is not set")
	}
	data, err := mnist.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if actual, expected := mustMinimise(t, data.Train), 0.3367169392305574; math.Abs(actual-expected) > Accuracy {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}
