package exec

import (
	"math"
	"slices"
)

// A barrierRegion is the work between two barriers: serial statements in order, then independent fusion groups.
type barrierRegion struct {
	serialStatements []*statement
	groups           []*fusionGroup
}

// A dependence orders two statements that access one buffer, at least one of them by writing: from precedes to.
type dependence struct {
	from, to         *statement
	fromView, toView *stridedView
}

// isRowAligned reports whether, with dep.to partitioned by p, each row depends only on the same row of dep.from.
func (dep dependence) isRowAligned(p partition) bool {
	if dep.from.partition.rows != p.rows || dep.fromView.slice != dep.toView.slice ||
		dep.from.isSplitReduction() && dep.fromView == dep.from.dst() {
		return false
	}
	extent := dep.from.rowExtent(dep.fromView, dep.from.partition)
	return extent != 0 && extent == dep.to.rowExtent(dep.toView, p)
}

// barrierCount returns the number of barriers needed between the statements, with dep.to partitioned by p.
func (dep dependence) barrierCount(p partition) int {
	return boolToInt(dep.from.partition.rows > 0 && !dep.isRowAligned(p))
}

// findDependences lists the read-after-write, write-after-read and write-after-write hazards of each statement.
func findDependences(statements []*statement) [][]dependence {
	type history struct {
		write dependence
		reads []dependence // since the write
	}
	histories := map[*buffer]history{}
	dependences := make([][]dependence, len(statements))
	for i, s := range statements {
		for j := range slices.Backward(s.operands) { // it reads before it writes
			a := &s.operands[j]
			h := histories[a.buf]
			earlier := []dependence{h.write}
			if this := (dependence{from: s, fromView: a}); j == 0 {
				earlier = append(earlier, h.reads...)
				histories[a.buf] = history{write: this}
			} else {
				histories[a.buf] = history{h.write, append(h.reads, this)}
			}
			for _, dep := range earlier {
				if dep.from != nil && dep.from != s {
					dependences[i] = append(dependences[i], dependence{dep.from, s, dep.fromView, a})
				}
			}
		}
	}
	return dependences
}

// scheduleStatements partitions the statements, and assigns each to a barrier region and a fusion group.
func scheduleStatements(statements []*statement) []barrierRegion {
	dependences := findDependences(statements)
	for i, s := range statements {
		s.scheduleEarliest(dependences[i])
	}
	dependents := map[*statement][]dependence{}
	for i, s := range slices.Backward(statements) {
		s.sink(dependences[i], dependents[s])
		for _, dep := range dependences[i] {
			dependents[dep.from] = append(dependents[dep.from], dep)
		}
	}

	var regions []barrierRegion
	for _, s := range statements {
		for len(regions) <= s.region {
			regions = append(regions, barrierRegion{})
		}
		regions[s.region].add(s)
	}
	return regions
}

// scheduleEarliest chooses the partition that needs the fewest barriers before the statement.
func (s *statement) scheduleEarliest(dependences []dependence) {
	choices := []partition{s.defaultPartition()}
	for _, dep := range dependences {
		if p, ok := s.findAlignedPartition(dep); ok && !slices.Contains(choices, p) {
			choices = append(choices, p)
		}
	}
	s.region = math.MaxInt
	for _, p := range choices {
		region := 0
		for _, dep := range dependences {
			region = max(region, dep.from.region+dep.barrierCount(p))
		}
		// On a tie, prefer the row count of an argument, which later statements are likely to share.
		if region < s.region || region == s.region && p.dim == s.partition.dim && p.rows < s.partition.rows {
			s.region, s.partition = region, p
		}
	}
}

// sink moves a statement down to the fusion group that uses its result, so that the result's buffer can be contracted.
// It does not if that would prevent the contraction of a larger argument.
func (s *statement) sink(dependences, dependents []dependence) {
	latest := math.MaxInt
	for _, dep := range dependents {
		latest = min(latest, dep.to.region-dep.barrierCount(dep.to.partition))
	}
	fusesWithConsumer := func(dep dependence) bool {
		return dep.to.region == latest && dep.fromView == s.dst() && dep.isRowAligned(dep.to.partition)
	}
	pinsArgument := func(dep dependence) bool {
		return dep.from.region == s.region && dep.fromView == dep.from.dst() && dep.isRowAligned(s.partition) &&
			dep.fromView.buf.size > s.dst().buf.size
	}
	if slices.ContainsFunc(dependents, fusesWithConsumer) && !slices.ContainsFunc(dependences, pinsArgument) {
		s.region = latest
	}
}

func (r *barrierRegion) add(s *statement) {
	if s.partition.rows == 0 {
		r.serialStatements = append(r.serialStatements, s)
		return
	}
	i := slices.IndexFunc(r.groups, func(g *fusionGroup) bool { return g.rows == s.partition.rows })
	if i == none {
		i, r.groups = len(r.groups), append(r.groups, &fusionGroup{rows: s.partition.rows})
	}
	r.groups[i].statements = append(r.groups[i].statements, s)
}
