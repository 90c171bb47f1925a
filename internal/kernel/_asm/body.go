package main

import "slices"

type registerClass int

const (
	general registerClass = iota
	vector
	predicate
	classCount
)

// A value is a virtual register, unless one of the last four fields says otherwise.
type value struct {
	class    registerClass
	number   int    // the allocated register
	reserved bool   // the number is fixed
	alias    *value // the variable whose register it shares

	lanes     []uint64 // a vector constant; a single lane stands for all
	immediate *int
	field     string   // of the running instruction, as go_asm.h spells its offset
	word      *address // an integer in memory; an absent base stands for the table of Bases
}

func (v *value) isRegister() bool {
	return v != nil && v.lanes == nil && v.immediate == nil && v.field == "" && v.word == nil
}

func (v *value) reads() []*value { return []*value{v} }

func (v *value) register() int {
	if v.alias != nil {
		return v.alias.number
	}
	return v.number
}

type label struct{ name string }

// A step is one or two machine instructions. Its output may reuse the register of an input whose last use it is.
type step struct {
	out         *value
	in          []*value
	label, jump *label
	print       func() // called once registers are allocated
}

// A body is the code of one kernel.
type body struct {
	steps      []step
	prologue   []step         // loads the hoisted constants
	hoisted    map[string]vec // the constants that stay in registers
	maxHoisted int            // the maximum size of hoisted
	maxLive    int            // the maximum live vectors of a suspended sequence in interleave
	labels     int
}

func (b *body) add(out *value, emit func(), in ...*value) {
	b.steps = append(b.steps, step{out: out, in: in, print: emit})
}

// record returns the steps that f adds, and leaves them out of the body.
func (b *body) record(f func()) []step {
	outer := b.steps
	b.steps = nil
	f()
	inner := b.steps
	b.steps = outer
	return inner
}

// interleave alternates the steps of n independent straight-line sequences of the same form, to hide their latency. It
// switches sequence only where at most maxLive vectors are live.
func (b *body) interleave(n int, row func(i int)) {
	rows := make([][]step, n)
	for i := range rows {
		rows[i] = b.record(func() { row(i) })
	}
	ranges, start := computeLiveRanges(rows[0]), 0
	for end := range rows[0] {
		liveCount := 0
		for v, s := range ranges {
			if v.class == vector && rows[0][s.first].out == v && s.first <= end && end < s.last {
				liveCount++
			}
		}
		if liveCount <= b.maxLive || end == len(rows[0])-1 {
			for _, l := range rows {
				b.steps = append(b.steps, l[start:end+1]...)
			}
			start = end + 1
		}
	}
}

// A liveRange runs from the first step that mentions a register to its last use.
type liveRange struct{ first, last int }

func computeLiveRanges(steps []step) map[*value]liveRange {
	ranges, labelSteps := map[*value]liveRange{}, map[*label]int{}
	for i, s := range steps {
		for _, v := range append(slices.Clone(s.in), s.out) {
			if old, seen := ranges[v]; seen {
				ranges[v] = liveRange{old.first, i}
			} else if v.isRegister() {
				ranges[v] = liveRange{i, i}
			}
		}
		if s.label != nil {
			labelSteps[s.label] = i
		}
		if top, backwards := labelSteps[s.jump]; backwards { // a value that is live on entry to a loop is live throughout it
			for v, old := range ranges {
				if old.first < top && old.last > top {
					ranges[v] = liveRange{old.first, i}
				}
			}
		}
	}
	return ranges
}

// allocateRegisters assigns registers by linear scan, and reports whether there were enough. It never spills.
func (b *body) allocateRegisters(registers [classCount]int) bool {
	b.steps = slices.Concat(b.prologue, b.steps)
	ranges := computeLiveRanges(b.steps)
	var busyUntil [classCount][]int
	for c, n := range registers {
		busyUntil[c] = slices.Repeat([]int{-1}, n)
	}
	for i, s := range b.steps {
		if s.out == nil || s.out.reserved || ranges[s.out].first != i {
			continue
		}
		busy := busyUntil[s.out.class]
		n := slices.IndexFunc(busy, func(until int) bool { return until < i })
		for _, v := range slices.Backward(s.in) { // the register of the first dying input saves a move
			if v.isRegister() && !v.reserved && v.class == s.out.class && ranges[v].first < i && busy[v.register()] == i {
				n = v.register()
			}
		}
		if n < 0 {
			return false
		}
		s.out.number, busy[n] = n, ranges[s.out].last
	}
	return true
}
