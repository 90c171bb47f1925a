package langevinsampler

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/stats"
)

// A trace holds the draws of one latent, by chain, then draw, then element.
type trace struct {
	name                  string
	shape                 ir.Shape // of one draw of one chain
	chainCount, drawCount int
	values                []float64
	diagnostics           []stats.Diagnostics // by element, after analyseElements
}

// newTrace returns a trace of the given variable, whose first axis is for the chains.
func newTrace(state *ir.Node, drawCount int) *trace {
	return &trace{
		name: state.Name, shape: state.Shape[1:], chainCount: state.Shape[0], drawCount: drawCount,
		values: make([]float64, drawCount*state.Shape.Size()),
	}
}

func (t *trace) recordDraw(draw int, state *ir.Node) {
	size := t.shape.Size()
	for c := range t.chainCount {
		values := t.values[(c*t.drawCount+draw)*size:][:size]
		if state.Type == ir.Float64 {
			copy(values, ir.Elements[float64](state)[c*size:])
			continue
		}
		for j, x := range ir.Elements[float32](state)[c*size:][:size] {
			values[j] = float64(x)
		}
	}
}

// dropAlternateDraws drops every other draw, keeping the last, and returns the number that remain.
func (t *trace) dropAlternateDraws() int {
	size, keptCount := t.shape.Size(), t.drawCount/2
	for values := range slices.Chunk(t.values, t.drawCount*size) {
		for k := range keptCount {
			source := 2*k + 1 + t.drawCount%2
			copy(values[k*size:(k+1)*size], values[source*size:])
		}
	}
	return keptCount
}

// truncateChains keeps the first drawCount draws of each chain.
func (t *trace) truncateChains(drawCount int) {
	size := t.shape.Size()
	for c := range t.chainCount {
		copy(t.values[c*drawCount*size:][:drawCount*size], t.values[c*t.drawCount*size:])
	}
	t.drawCount, t.values = drawCount, t.values[:t.chainCount*drawCount*size]
}

// blockSize is the number of elements that a worker transposes at once: one cache line of a draw.
const blockSize = ir.CacheLine / 8

// A stopCondition is called concurrently with the diagnostics of an element, and the Analyser that just computed them.
type stopCondition func(*stats.Analyser, stats.Diagnostics) bool

// analyseElements fills t.diagnostics, on all cores. It returns early, with true, if stop is true of any element.
// stop may be nil.
func (t *trace) analyseElements(ctx context.Context, stop stopCondition) (bool, error) {
	size, length := t.shape.Size(), t.chainCount*t.drawCount
	t.diagnostics = slices.Repeat([]stats.Diagnostics{stats.NewUndefinedDiagnostics()}, size)
	workerCount := min(runtime.GOMAXPROCS(0), (size+blockSize-1)/blockSize)
	bytesPerDraw := workerCount * (stats.BytesPerDraw + 8*min(blockSize, size))
	if err := ir.CheckMemory(float64(bytesPerDraw) * float64(length)); err != nil {
		return false, fmt.Errorf("analysing %d draws of %s %w: make fewer draws with a larger Thin",
			length, t.name, err)
	}
	var (
		workers   sync.WaitGroup
		nextBlock atomic.Int64
		stopped   atomic.Bool
	)
	for range workerCount {
		workers.Go(func() {
			analyser := stats.NewAnalyser(t.chainCount, t.drawCount)
			block := make([]float64, min(blockSize, size)*length)
			for first := 0; !stopped.Load() && ctx.Err() == nil; {
				if first = int(nextBlock.Add(1)-1) * blockSize; first >= size {
					return
				}
				count := min(blockSize, size-first)
				for k := range length {
					for j, x := range t.values[k*size+first:][:count] {
						block[j*length+k] = x
					}
				}
				for j := 0; j < count && !stopped.Load() && ctx.Err() == nil; j++ {
					t.diagnostics[first+j] = analyser.Analyse(block[j*length:][:length])
					if stop != nil && stop(analyser, t.diagnostics[first+j]) {
						stopped.Store(true)
					}
				}
			}
		})
	}
	workers.Wait()
	return stopped.Load(), ctx.Err()
}
