package exec

import (
	"math"
	"slices"
)

// A fusionGroup is a set of row-aligned statements that run as one loop over tiles of rows. A worker takes a chunk of
// tiles at a time, and runs every statement on each tile. Between matrix products, it strip-mines the tile.
//
// A reduction over the rows has partial sums, whose boundaries depend on shapes alone. There is one for each chunk,
// unless workers are so few that a product gains from tiles of several segments: then there is one for each segment.
type fusionGroup struct {
	statements           []*statement
	rows                 int
	tileRows, chunkCount int
	segmentRows          int // tileRows, or a divisor of it
	partialSumCount      int
	passes               []*pass
	initialisers         []*statement // initialise each chunk's partial sums
}

// A pass is consecutive statements of a fusion group that run strip by strip.
type pass struct {
	statements []*statement
	stripRows  int
	isProduct  bool // it is one matrix product, which is not strip-mined
}

// The sizes that fit tiles to the caches.
const (
	stripBytes            = 8 << 10   // of each result in a strip: several stay in L1
	streamBytes           = 128 << 10 // of each argument in a strip: it stays in L2 for a second reader
	minContiguousElements = 128       // the minimum length to which a strip splits contiguous elements
	productRows           = 32        // enough for a matrix product to amortise reading a matrix from L1 or L2
	largeMatrixBytes      = 64 << 10  // bytes, above which productRows is doubled

	maxChunks = 32
	// reductionWorkerCount replaces GOMAXPROCS when tiling a reduction, so the summation order does not depend on the
	// thread count. It is halved below 64 rows.
	reductionWorkerCount = 4
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }

func (g *fusionGroup) tileCount() int { return ceilDiv(g.rows, g.tileRows) }

func (g *fusionGroup) estimateCost() (ns float64) {
	for _, s := range g.statements {
		ns += s.estimateCost()
	}
	return ns
}

func (g *fusionGroup) chooseTileSizes(workers int) {
	tileFor := g.makePasses()
	balancedRows := tileFor(workers)
	if slices.ContainsFunc(g.statements, (*statement).isSplitReduction) {
		workers = reductionWorkerCount / (1 + boolToInt(g.rows < reductionWorkerCount*productRows/2))
	}
	g.segmentRows = tileFor(workers)
	g.tileRows = g.segmentRows
	g.partialSumCount = min(g.tileCount(), max(maxChunks, 4*workers), g.maxPartialSums())
	if g.chunkCount = g.partialSumCount; g.partialSumCount == g.tileCount() {
		g.tileRows *= max(balancedRows/g.segmentRows, 1)
		g.chunkCount = g.tileCount()
	}
	for _, p := range g.passes {
		if p.stripRows = min(p.stripRows, g.segmentRows); p.isProduct && !p.statements[0].isSplitReduction() {
			p.stripRows = g.tileRows
		}
	}
}

// makePasses groups the statements into passes, and returns the preferred tile rows as a function of the worker count.
func (g *fusionGroup) makePasses() (tileFor func(workers int) int) {
	preferredRows, multiple := 0, 1
	for i, s := range g.statements {
		rows, rowMultiple := s.chooseProductTile()
		preferredRows, multiple = max(preferredRows, rows), max(multiple, rowMultiple)
		if i == 0 || rows > 0 || g.passes[len(g.passes)-1].isProduct {
			g.passes = append(g.passes, &pass{stripRows: g.rows, isProduct: rows > 0})
		}
		last := g.passes[len(g.passes)-1]
		last.statements = append(last.statements, s)
	}
	for _, p := range g.passes {
		if !p.isProduct {
			p.stripRows = chooseStripRows(p.statements)
			preferredRows = max(preferredRows, min(p.stripRows, 4*preferredRows))
		}
	}
	return func(workers int) int {
		if preferredRows == 0 {
			return min(g.passes[0].stripRows, g.rows)
		}
		tiles := ceilDiv(g.rows, preferredRows)
		if g.estimateCost() > 2*minWorkerCost {
			tiles = roundUp(tiles, workers)
		}
		return min(roundUp(ceilDiv(g.rows, tiles), multiple), g.rows)
	}
}

// stripHeight returns the rows of the strip of a pass that begins at row start, in a tile of the given rows.
func (g *fusionGroup) stripHeight(p *pass, start, rows int) int {
	span := max(g.segmentRows, p.stripRows) // no strip crosses a multiple of it
	return min(p.stripRows, span-start%span, rows-start)
}

// chooseProductTile returns a matrix product's preferred tile rows, and what they should be a multiple of. Both are 0
// for any other statement.
func (s *statement) chooseProductTile() (rows, multiple int) {
	const registerRows, registerCols, minProductSize = 8, 48, 4
	n, d := s.nest, s.partition.dim
	if !n.isGemm || min(s.length(n.row), s.length(n.depth)) < minProductSize || d != n.row && d != n.col && d != n.depth {
		return 0, 0
	}
	rows, multiple = productRows, registerRows
	if d == n.col {
		rows, multiple = registerCols, registerCols
	} else if s.dims[d] < productRows { // load balance matters more than full register tiles
		multiple = minProductSize
	}
	if s.dims.Size()/s.dims[d]*s.dst().buf.elementSize() > largeMatrixBytes {
		rows *= 2
	}
	return ceilDiv(rows, s.partition.rowSize), ceilDiv(multiple, s.partition.rowSize)
}

// chooseStripRows returns how many rows of the statements fit in the caches.
func chooseStripRows(statements []*statement) int {
	maxRows, minRows := math.MaxInt, 1
	for _, s := range statements {
		for i, a := range s.operands {
			stride := a.strides[s.partition.dim]
			if stride == 0 {
				continue
			}
			if slices.Max(a.strides) > stride && !a.buf.isCounter {
				minRows = max(minRows, minContiguousElements/(stride*s.partition.rowSize))
			}
			bytes, budget := s.footprint(&a)/s.partition.rows*a.buf.elementSize(), streamBytes
			if i == 0 {
				budget = stripBytes
			}
			maxRows = min(maxRows, budget/bytes)
		}
	}
	const lanes = 16
	rows := max(min(maxRows, stripBytes), minRows)
	if rows > lanes {
		rows -= rows % lanes
	}
	return rows
}
