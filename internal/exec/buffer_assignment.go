package exec

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// contractBuffers performs array contraction: a temporary buffer that only one fusion group uses shrinks to a tile, and
// one that only one pass uses shrinks to a strip.
func contractBuffers(regions []barrierRegion) {
	type bufferScope struct {
		*fusionGroup
		*pass
		extent int
	}
	scopes := map[*buffer]bufferScope{}
	visit := func(statements []*statement, g *fusionGroup, p *pass) {
		for _, s := range statements {
			for i, a := range s.operands {
				scope, seen := scopes[a.buf]
				switch {
				case !seen && g != nil:
					scope = bufferScope{g, p, s.rowExtent(&s.operands[i], s.partition)}
				case scope.fusionGroup != g:
					scope = bufferScope{}
				case scope.pass != p:
					scope.pass = nil
				}
				scopes[a.buf] = scope
			}
		}
	}
	for _, r := range regions {
		visit(r.serialStatements, nil, nil)
		for _, g := range r.groups {
			for _, p := range g.passes {
				visit(p.statements, g, p)
			}
		}
	}
	for b, scope := range scopes {
		if !b.persistent && scope.extent > 0 {
			b.contracted = tileBuffer{scope.tileRows, scope.extent}
			if scope.pass != nil {
				b.contracted.rows = scope.stripRows
			}
		}
	}
}

// Buffers of one sizeClass can reuse each other's memory. Their contracted sizes must be equal, or the strips of one
// would overwrite later strips of another.
type sizeClass struct {
	bytes      int
	contracted tileBuffer
}

// assignOffsets sets the offsets of the buffers that classOf accepts, by linear scan with a free list for each class,
// and returns the total bytes. A step's statements may run concurrently, so a buffer is freed after its last step.
func assignOffsets(steps [][]*statement, classOf func(*buffer) (sizeClass, bool)) (bytes int) {
	lastStep := map[*buffer]int{}
	eachBuffer := func(step []*statement, visit func(*buffer, sizeClass)) {
		for _, s := range step {
			for _, a := range s.operands {
				if c, ok := classOf(a.buf); ok {
					visit(a.buf, c)
				}
			}
		}
	}
	for i, step := range steps {
		eachBuffer(step, func(b *buffer, _ sizeClass) { lastStep[b] = i })
	}
	free, assigned := map[sizeClass][]int{}, map[*buffer]bool{}
	for i, step := range steps {
		release := func(b *buffer, c sizeClass) {
			if last, live := lastStep[b]; live && last == i {
				free[c] = append(free[c], b.offset)
				delete(lastStep, b)
			}
		}
		eachBuffer(step, func(b *buffer, c sizeClass) {
			if assigned[b] && len(step) == 1 && step[0].canOverwrite(b) {
				release(b, c)
			}
		})
		eachBuffer(step, func(b *buffer, c sizeClass) {
			if n := len(free[c]); !assigned[b] && n > 0 {
				b.offset, free[c] = free[c][n-1], free[c][:n-1]
			} else if !assigned[b] {
				b.offset, bytes = bytes, bytes+c.bytes
			}
			assigned[b] = true
		})
		eachBuffer(step, release)
	}
	return bytes
}

// assignTemporaries assigns the routine's uncontracted temporary buffers to the temporary arena.
func (m *memory) assignTemporaries(regions []barrierRegion) {
	var steps [][]*statement
	for _, r := range regions {
		var concurrent []*statement
		for _, g := range r.groups {
			concurrent = append(concurrent, g.statements...)
		}
		steps = append(slices.AppendSeq(steps, slices.Chunk(r.serialStatements, 1)), concurrent)
	}
	m.temporaryBytes = max(m.temporaryBytes, assignOffsets(steps, func(b *buffer) (sizeClass, bool) {
		if b.persistent || b.contracted.rows > 0 {
			return sizeClass{}, false
		}
		b.slot = temporarySlot
		return sizeClass{bytes: roundUp(b.size*b.elementSize(), ir.CacheLine)}, true
	}))
}

// assignTileBuffers assigns the group's contracted buffers to a worker's scratch memory, and returns its size.
func (g *fusionGroup) assignTileBuffers() int {
	return assignOffsets(slices.Collect(slices.Chunk(g.statements, 1)), func(b *buffer) (sizeClass, bool) {
		rows, size := b.contracted.rows, b.elementSize()
		bytes := roundUp(b.size/g.rows*rows*size, ir.CacheLine)
		return sizeClass{bytes, tileBuffer{rows, b.contracted.rowExtent * size}}, rows > 0
	})
}
