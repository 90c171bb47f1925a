package exec

import (
	"slices"
	"unsafe"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// An emitter turns the statements of a Loop into routines.
type emitter struct {
	memory  *memory
	scratch *workerScratch
}

// An operandAddress is a stridedView in bytes, relative to bases[slot].
type operandAddress struct {
	stridedView
	slot int
}

// resolveAddress resolves a view of an uncontracted buffer.
func resolveAddress(a stridedView) operandAddress {
	address := operandAddress{a, a.buf.slot}
	if a.slice != nil {
		address.slot = a.slice.slot
	}
	address.rescale(func(elements int) int { return elements * a.buf.elementSize() })
	address.offset += a.buf.offset
	return address
}

func (a *stridedView) rescale(by func(int) int) {
	a.offset, a.step, a.strides = by(a.offset), by(a.step), slices.Clone(a.strides)
	for d, stride := range a.strides {
		a.strides[d] = by(stride)
	}
}

func (e *emitter) emitRoutine(t *translator) routine {
	regions := e.tileRegions(scheduleStatements(t.statements))
	contractBuffers(regions)
	e.memory.assignTemporaries(regions)
	e.memory.checkLimit(t)

	r := routine{dynamicSlices: t.dynamicSlices}
	var calls []kernel.Call
	flush := func(next stage) {
		if len(calls) > 0 {
			program := kernel.Link(calls)
			r.stages, calls = append(r.stages, &program), nil
		}
		if next != nil {
			r.stages = append(r.stages, next)
		}
	}
	for _, region := range regions {
		for _, s := range region.serialStatements {
			addresses := make([]operandAddress, len(s.operands))
			for i, a := range s.operands {
				addresses[i] = resolveAddress(a)
			}
			if s.isCustomCall() {
				flush(&customCallStage{s.node.CustomCall, addresses, make([]unsafe.Pointer, len(addresses))})
			} else {
				calls = s.appendCalls(calls, s.dims, addresses)
			}
		}
		if len(region.groups) > 0 {
			flush(e.emitParallelStage(region.groups))
		}
	}
	flush(nil)
	return r
}

// tileRegions tiles each fusion group. A group that fits in a single strip becomes serial.
func (e *emitter) tileRegions(regions []barrierRegion) []barrierRegion {
	var combiners []*statement
	for i := range regions {
		r := &regions[i]
		for _, s := range r.serialStatements {
			if !s.isCustomCall() {
				s.chooseNest()
			}
		}
		r.serialStatements, combiners = append(combiners, r.serialStatements...), nil
		r.groups = slices.DeleteFunc(r.groups, func(g *fusionGroup) bool {
			for _, s := range g.statements {
				s.chooseNest()
			}
			g.chooseTileSizes(e.scratch.maxWorkers)
			if !slices.ContainsFunc(g.passes, func(p *pass) bool { return p.stripRows < g.rows }) {
				r.serialStatements = append(r.serialStatements, g.statements...)
				return true
			}
			combiners = append(combiners, g.allocatePartialSums(e.memory)...)
			return false
		})
	}
	return append(regions, barrierRegion{serialStatements: combiners})
}

func (e *emitter) emitParallelStage(groups []*fusionGroup) stage {
	var loops []*tileLoop
	cost := 0.0
	for _, g := range groups {
		e.scratch.bytes = max(e.scratch.bytes, g.assignTileBuffers())
		l := &tileLoop{tileCount: g.tileCount(), chunkCount: g.chunkCount}
		b := tileEmitter{g, l, map[inductionPointer]int{}}
		l.initialise, l.full = b.emitInitialisers(), b.emitTile(g.tileRows)
		l.last = l.full
		if rest := g.rows % g.tileRows; rest > 0 {
			l.last = b.emitTile(rest)
		}
		e.scratch.slotCount = max(e.scratch.slotCount, firstPointerSlot+len(l.pointers))
		loops, cost = append(loops, l), cost+g.estimateCost()
	}
	return newParallelStage(e.scratch, loops, cost)
}

// A tileEmitter writes the programs of one tileLoop.
type tileEmitter struct {
	group *fusionGroup
	loop  *tileLoop
	slots map[inductionPointer]int
}

func (e tileEmitter) emitInitialisers() kernel.Program {
	var calls []kernel.Call
	for _, s := range e.group.initialisers {
		calls = s.appendCalls(calls, s.dims, e.resolveOperands(s, 0))
	}
	return kernel.Link(calls)
}

func (e tileEmitter) emitTile(rows int) kernel.Program {
	var calls []kernel.Call
	for i, p := range e.group.passes {
		if p.isProduct && i+1 < len(e.group.passes) {
			calls = append(calls, e.listPrefetchHints(e.group.passes[i+1], rows)...)
		}
		for start, height := 0, 0; start < rows; start += height {
			height = e.group.stripHeight(p, start, rows)
			for _, s := range p.statements {
				dims := ir.Shape.WithDim(s.dims, s.partition.dim, height*s.partition.rowSize)
				calls = s.appendCalls(calls, dims, e.resolveOperands(s, start))
			}
		}
	}
	return kernel.Link(calls)
}

// listPrefetchHints lists the long contiguous ranges that a pass accesses outside scratch memory, such as Adam's
// moments. The preceding matrix product prefetches them while it computes.
func (e tileEmitter) listPrefetchHints(p *pass, rows int) (calls []kernel.Call) {
	for _, s := range p.statements {
		for i, address := range e.resolveOperands(s, 0) {
			a := &s.operands[i]
			perRow := a.strides[s.partition.dim] * s.partition.rowSize
			c := kernel.Call{Op: kernel.PrefetchHint, Type: a.buf.typ, Rows: 1, Cols: rows * perRow}
			c.A = kernel.Operand{Slot: address.slot, Offset: address.offset, Col: a.buf.elementSize()}
			contiguous := s.footprint(a) == perRow*s.partition.rows
			if contiguous && address.slot != scratchSlot && !a.buf.isCounter && c.Cols*c.A.Col > stripBytes &&
				!slices.Contains(calls, c) {
				calls = append(calls, c)
			}
		}
	}
	return calls
}

// resolveOperands resolves the operands of a statement for the strip that starts at the given row of a tile.
func (e tileEmitter) resolveOperands(s *statement, start int) []operandAddress {
	addresses := make([]operandAddress, len(s.operands))
	for i, a := range s.operands {
		contracted, perRow := a.buf.contracted, 0
		if s.partition.rows > 0 {
			perRow = a.strides[s.partition.dim] * s.partition.rowSize * a.buf.elementSize()
		}
		if contracted.rows == 0 {
			address := resolveAddress(a)
			perChunk, segments := a.buf.perChunk*a.buf.elementSize(), e.group.tileRows/e.group.segmentRows
			address.offset += start*perRow + start/e.group.segmentRows*perChunk/segments
			address.slot = e.internPointer(inductionPointer{address.slot, e.group.tileRows * perRow, perChunk})
			addresses[i] = address
			continue
		}
		period := contracted.rowExtent * e.group.rows
		a.rescale(func(at int) int { return at/period*contracted.rowExtent*contracted.rows + at%period })
		addresses[i] = resolveAddress(a)
		addresses[i].slot = scratchSlot
		if contracted.rows == e.group.tileRows { // the buffer holds a whole tile, not one strip
			addresses[i].offset += start * perRow
		}
	}
	return addresses
}

func (e tileEmitter) internPointer(p inductionPointer) int {
	if _, ok := e.slots[p]; !ok {
		e.slots[p] = firstPointerSlot + len(e.loop.pointers)
		e.loop.pointers = append(e.loop.pointers, p)
	}
	return e.slots[p]
}
