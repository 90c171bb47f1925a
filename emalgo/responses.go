package emalgo

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A fingerprint is a hash of the values of a tensor that ignores their order. That of a concatenation is the sum of
// those of its parts. It has 32 bits so that every reader of JSON keeps it exactly.
type fingerprint uint32

// fingerprintResponses hashes each tensor of data that the log joint uses as a response. Covariates and indices are
// left out, since nested models differ in those. It recognises them as the data that only multiply or index a
// predictor.
func fingerprintResponses(e expression) []fingerprint {
	order := ir.TopologicalSort(e.root)
	varies := ir.Dependents(order, e.params, e.latent)
	isInPredictor := map[*ir.Node]bool{} // a nonlinear op lies between the node and the root
	isResponse := map[*ir.Node]bool{}
	var fingerprints []fingerprint
	for _, n := range slices.Backward(order) {
		if !varies[n] {
			isData := n.Kind == ir.KindVar || n.Kind == ir.KindView && n.Args[0].Kind == ir.KindVar
			if isResponse[n] && isData {
				fingerprints = append(fingerprints, computeFingerprint(n))
			}
			for _, arg := range n.Args {
				isResponse[arg] = isResponse[arg] || isResponse[n] && !isData
			}
			continue
		}
		isProduct := n.Is(kernel.Mul) || n.Kind == ir.KindReduce && n.Op == kernel.Dot
		isIndexing := n.Kind == ir.KindGather || n.Kind == ir.KindScatter
		isLinear := getLinearFactors(n) != nil || n.Kind == ir.KindView || n.Is(kernel.Select) ||
			isProduct && varies[n.Args[0]] != varies[n.Args[1]]
		for _, arg := range n.Args {
			isInPredictor[arg] = isInPredictor[arg] || isInPredictor[n] || !isLinear
			isResponse[arg] = isResponse[arg] || !isIndexing && (!isProduct || !isInPredictor[n])
		}
	}
	slices.Sort(fingerprints)
	return fingerprints
}

// computeFingerprint hashes a variable, or a view of one without its repeats.
func computeFingerprint(n *ir.Node) (sum fingerprint) {
	layout := ir.RowMajor(n.Shape)
	if n.Kind == ir.KindView {
		n, layout = n.Args[0], n.Layouts[0]
	}
	for axis, stride := range layout.Strides {
		if stride == 0 {
			layout.Shape = layout.Shape.WithDim(axis, 1)
		}
	}
	var hash rand.PCG
	for _, sourceIndex := range listSourceIndices(layout) {
		hash.Seed(math.Float64bits(n.At(sourceIndex)), 1)
		sum += fingerprint(hash.Uint64())
	}
	return sum
}

// areResponsesDifferent reports whether each of two models has a response that the other lacks. One alone may have
// more, since an offset cannot be told from a response.
func areResponsesDifferent(a, b []fingerprint) bool {
	// The total is also the same if the models cut the same values into different tensors.
	var difference fingerprint
	const inA, inB = 1, 2
	membership := map[fingerprint]int{}
	for _, x := range a {
		difference, membership[x] = difference+x, membership[x]|inA
	}
	for _, x := range b {
		difference, membership[x] = difference-x, membership[x]|inB
	}
	occurs := map[int]bool{}
	for _, sides := range membership {
		occurs[sides] = true
	}
	return occurs[inA] && occurs[inB] && difference != 0
}
