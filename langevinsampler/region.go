package langevinsampler

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/mcmc"
	"github.com/sagd-go/sagd/internal/stats"
)

// drawMoments accumulates the moments of the draws and of V, in unconstrained coordinates.
type drawMoments struct {
	chain     *mcmc.Chain
	position  []*stats.SplitMoments // by latent
	potential *stats.SplitMoments
}

func newDrawMoments(c *mcmc.Chain) *drawMoments {
	chainCount := c.Position[0].Shape[0]
	m := &drawMoments{chain: c, potential: stats.NewSplitMoments(chainCount, c.Rows())}
	for _, x := range c.Position {
		m.position = append(m.position, stats.NewSplitMoments(chainCount, x.Shape[1:].Size()))
	}
	return m
}

func (m *drawMoments) reset() {
	m.potential.Reset()
	for _, moments := range m.position {
		moments.Reset()
	}
}

// recordDraw adds the current state of every chain to half 0 or 1 of the run.
func (m *drawMoments) recordDraw(half int) {
	addVariable := func(moments *stats.SplitMoments, v *ir.Node) {
		if v.Type == ir.Float32 {
			stats.AddDraw(moments, half, ir.Elements[float32](v))
		} else {
			stats.AddDraw(moments, half, ir.Elements[float64](v))
		}
	}
	addVariable(m.potential, m.chain.Potential())
	for i, x := range m.chain.Position {
		addVariable(m.position[i], x)
	}
}

// A sampledRegion holds the marginal statistics of the draws and of V, in unconstrained coordinates.
type sampledRegion struct {
	chain     *mcmc.Chain
	position  [][]stats.Marginal // by latent and element
	potential []stats.Marginal   // by row
}

func (m *drawMoments) computeRegion() *sampledRegion {
	computeMarginals := func(moments *stats.SplitMoments) []stats.Marginal {
		marginals := make([]stats.Marginal, moments.Len())
		for j := range marginals {
			marginals[j] = moments.ComputeMarginal(j)
		}
		return marginals
	}
	r := &sampledRegion{chain: m.chain, potential: computeMarginals(m.potential)}
	for _, moments := range m.position {
		r.position = append(r.position, computeMarginals(moments))
	}
	return r
}

// regionMargin is the number of standard deviations beyond which a value is outside the region.
const regionMargin = 3

// compareElement returns the marginal of element k of latent i, indexed across all the chains, and the amount by which
// the current V of its row exceeds the upper end of its sampled range.
func (r *sampledRegion) compareElement(i, k int) (sampled stats.Marginal, excess float64) {
	row := r.findRow(i, k)
	typical := r.potential[row%len(r.potential)]
	excess = r.chain.Potential().At(row) - typical.Mean - regionMargin*(typical.StdDev+1)
	return r.position[i][k%len(r.position[i])], excess
}

// findRow returns the row of element k of latent i, both indexed across all the chains.
func (r *sampledRegion) findRow(i, k int) int { return k / (len(r.position[i]) / len(r.potential)) }
