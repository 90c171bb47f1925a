package solvers

import (
	"os"
	"runtime"
	"testing"

	"github.com/sagd-go/sagd/datasets/mnist"
)

// mnistOptimum is the least value of the objective, found by Newton's method.
const mnistOptimum = 0.3367169392305574

// mnistRegression tells the digits 5 to 9 from the others.
func mnistRegression(t testing.TB) *regression {
	dir := os.Getenv("SAGD_MNIST")
	if dir == "" {
		t.Skip("SAGD_MNIST is not set")
	}
	train := require(mnist.Load(dir)).Train
	r := &regression{n: train.Len(), d: 784, x: train.Float64().Float64s(), lambda: 1e-4, logistic: true}
	for _, label := range train.Labels {
		r.y = append(r.y, float64(label/5)*2-1)
	}
	return r
}

func TestMNIST(t *testing.T) {
	r := mnistRegression(t)
	for _, name := range exactMethods {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p, theta := r.problem(1)
		result := require(require(methods[name](p, Settings{})).Solve(t.Context()))
		runtime.ReadMemStats(&after)

		gap, megabytes := r.objective(theta)-mnistOptimum, float64(after.TotalAlloc-before.TotalAlloc)/1e6
		t.Logf("%s: gap %.2g after %d epochs and %.1f MB", name, gap, result.Steps/r.n, megabytes)
		if !(gap < 1e-6) || result.Status != Converged || megabytes > 50 {
			t.Errorf("%s: %v with a gap of %g, having allocated %.0f MB", name, result.Status, gap, megabytes)
		}
	}
}

// BenchmarkMNIST times a whole fit with default settings, compilation included.
func BenchmarkMNIST(b *testing.B) {
	r := mnistRegression(b)
	for _, name := range exactMethods {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p, theta := r.problem(1)
				result := require(require(methods[name](p, Settings{})).Solve(b.Context()))
				b.StopTimer()
				b.ReportMetric(1e6*(r.objective(theta)-mnistOptimum), "µgap")
				b.ReportMetric(result.Passes, "passes")
				b.StartTimer()
			}
		})
	}
}

// BenchmarkStep times one single-example step, with its share of the full passes.
func BenchmarkStep(b *testing.B) {
	r := mnistRegression(b)
	for name, method := range methods {
		p, _ := r.problem(1)
		s := require(method(p, Settings{StepSize: Constant(0.005)}))
		require(s.Run(b.Context(), 1))
		b.Run(name, func(b *testing.B) { require(s.Run(b.Context(), b.N)) })
	}
}
