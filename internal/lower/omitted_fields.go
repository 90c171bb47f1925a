package lower

import (
	"hash/fnv"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// The hashes of some ops omit a field, so Gorgonia merges two requests that differ only in that field. The second
// value is lost, so such a node is refused if it was requested twice and the field could have had another value.
// The hash of every op that is not listed here covers its fields, or they follow from the shapes.

// checkOmittedFields Fails if the node, which is merged, may stand for two different requests.
func (s opContext) checkOmittedFields() {
	if merged, remedy := s.describeMergeHazard(); merged != "" {
		ir.Fail("it was created more than once, and Gorgonia merges %s: create it once, or %s", merged, remedy)
	}
}

// describeMergeHazard returns the different requests that have the node's hash and how to avoid the merge, or "".
func (s opContext) describeMergeHazard() (merged, remedy string) {
	const distinctOperand = "apply the second to ops.Add(x, 0), which is a distinct node"
	switch gorgoniaOpType(s.node.Op()) {
	case "softmaxOp":
		return "the SoftMax and the LogSoftMax of a node", "use ops.Softmax and ops.LogSoftmax"
	case "dropoutOp":
		return "all the dropouts of a node", "use ops.Where on ops.Uniform"
	case "ctcLossOp":
		return "CTC losses that differ in reduction", distinctOperand
	case "BatchNormOp":
		return "batch normalisations that differ in epsilon, momentum or mode", distinctOperand
	case "yoloOp":
		return "YOLOv3 layers that have the same anchors", distinctOperand
	case "sparsemaxOp":
		if s.node.Dims() > 1 {
			return "the sparsemaxes of a node along all axes", distinctOperand
		}
	case "sliceOp":
		if s.hasAliasedStart() {
			return "slices that start a multiple of 256 apart", "use ops.Slice or ops.Index"
		}
	case "GroupNormOp":
		if !s.isRebuilt() {
			return "group normalisations that differ in epsilon", distinctOperand
		}
	case "im2colOp":
		if s.hasAmbiguousDilation() && !s.isRebuilt() {
			return "convolutions that differ in dilation and have one output shape", distinctOperand
		}
	case "maxPoolOp", "avgPoolOp":
		if gorgoniaOpType(s.node.Op()) == "maxPoolOp" && s.intField("h") == 1 && s.intField("strideH") == 1 {
			return "the MaxPool1D and the AveragePool1D of a node", "use AveragePool2D with a kernel of height 1"
		}
		// At stride 1 the output shape determines the padding.
		if max(s.intField("strideH"), s.intField("strideW")) > 1 && !s.isRebuilt() {
			return "poolings that differ in south or east padding", distinctOperand
		}
	case "":
		if computeOpHash(s.node.Op()) == computeOpHash(gorgonia.Iop{}) {
			return "all the ops that inherit the hash of gorgonia.Iop", "define WriteHash and Hashcode for the op"
		}
	}
	return "", ""
}

// computeOpHash hashes what op contributes to the hash of a node.
func computeOpHash(op gorgonia.Op) uint32 {
	h := fnv.New32a()
	op.WriteHash(h)
	return h.Sum32()
}

// isRebuilt reports whether the operand was also requested twice, as when one function builds a network twice.
func (s opContext) isRebuilt() bool {
	return isMerged(children(s.node)[0])
}

// sliceHashPeriod is the distance at which the starts of two slices have one hash, which covers only the low byte.
const sliceHashPeriod = 256

// hasAliasedStart reports whether another slice of the axis has the node's hash.
func (s opContext) hasAliasedStart() bool {
	selected, length := getSliceRange(s.node)
	return selected.start >= sliceHashPeriod || selected.start+sliceHashPeriod+(selected.count-1)*selected.step < length
}

// getSliceRange returns the range of a slice node, and the length of the axis that it slices.
func getSliceRange(n *gorgonia.Node) (selected sliceRange, length int) {
	shape := ShapeOf(children(n)[0])
	length = shape[shape.ResolveAxis(*fieldPointer[int](privateOp(n), "along"))]
	return resolveSlice(*fieldPointer[tensor.Slice](privateOp(n), "Slice"), length), length
}

// isTruncatedPartition reports whether the node is a slice in the pattern that merging leaves of a partition of an
// axis: the slices cover a multiple of 256 elements but not the whole axis, and this one reaches the cost twice.
// It applies only where gorgonia.Grad has run before recordMerges could, as under gorgonia.UseNonStable.
func (s opContext) isTruncatedPartition() bool {
	n := s.node
	if *observedFlag(n) || n.Deriv() == nil || gorgoniaOpType(n.Op()) != "sliceOp" || !s.hasAliasedStart() {
		return false
	}
	parents, coveredCount := *parentsOf(n.Graph()), 0
	for _, sibling := range parents[children(n)[0]] {
		if opName(sibling) == "sliceOp" && *fieldPointer[int](privateOp(sibling), "along") == s.intField("along") {
			selected, _ := getSliceRange(sibling)
			coveredCount += selected.count
		}
	}
	if _, length := getSliceRange(n); coveredCount%sliceHashPeriod != 0 || coveredCount >= length {
		return false
	}
	for {
		useCount, consumer := 0, n
		for _, parent := range parents[n] {
			if parent.Deriv() != nil {
				useCount, consumer = useCount+countOccurrences(children(parent), n), parent
			}
		}
		if n = consumer; useCount != 1 {
			return useCount > 1
		}
	}
}

// hasAmbiguousDilation reports whether a dilation that is 1 more or 1 less gives the same number of windows.
func (s opContext) hasAmbiguousDilation() bool {
	shape := ShapeOf(children(s.node)[0])
	rows, columns := s.getConvolutionWindows()
	for i, window := range [...]windowSpec{rows, columns} {
		for _, dilation := range [...]int{window.dilation - 1, window.dilation + 1} {
			other := window
			other.dilation = dilation
			if window.size > 1 && dilation > 0 && other.countWindows(shape[2+i]) == window.countWindows(shape[2+i]) {
				return true
			}
		}
	}
	return false
}
