package langevinsampler_test

import (
	"fmt"
	"testing"
)

// BenchmarkRows is one default step of four chains. Its time for each row should not grow with their number.
func BenchmarkRows(b *testing.B) {
	for _, rows := range []int{100, 10_000, 1_000_000} {
		x := newZeros(rows)
		s := newSampler(b, logGammaPotential(x), x, &settings{Dynamics: dynamics{Warmup: 10}})
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			must(b, s.Run(b.Context(), 0))
			b.ResetTimer()
			must(b, s.Run(b.Context(), b.N))
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows*4), "ns/row")
		})
	}
}

// BenchmarkNew compiles a sampler of a logistic regression.
func BenchmarkNew(b *testing.B) {
	p := newLogisticTarget()
	for b.Loop() {
		newSampler(b, p.v, p.x, nil)
	}
}
