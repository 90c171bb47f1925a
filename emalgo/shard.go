package emalgo

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
)

// globalCounts describes the latent variables of all the workers.
type globalCounts struct {
	groupCount, latentCount int
	batchSize               int // the maximum over the workers of the draws in a batch
}

// checkRanksAgree checks that all ranks have the same settings and constraints, and broadcasts the starting values of
// rank 0.
func (f *fit) checkRanksAgree() (err error) {
	var fields validate.Fingerprint
	fields.Add("Tolerance", f.settings.Tolerance)
	fields.Add("MaxIterations", f.settings.MaxIterations)
	fields.Add("MaxDraws", f.settings.MaxDraws)
	fields.Add("SAGD", fmt.Sprintf("%+v", f.settings.SAGD))
	fields.Add("SampleSize", f.model.SampleSize)
	for _, e := range f.coordinates.elements {
		if e.coordinate < 0 {
			fields.Add(e.name, fmt.Sprintf("= %v", e.constant))
		} else {
			fields.Add(e.name, fmt.Sprintf("in (%v, %v)", e.bounds.Lower, e.bounds.Upper))
		}
	}
	if err := f.comm.CheckEqual("settings and parameters", fields.String()); err != nil {
		return err
	}
	f.coordinates.start, err = collective.Broadcast(f.comm, f.coordinates.start)
	return err
}

// gatherCounts sets f.counts. It rejects a shard that is a single group, since each worker would integrate over its own
// copy of a shared latent variable.
func (f *fit) gatherCounts() error {
	if f.comm != nil && f.joint.groupCount == 1 {
		return errors.New("the latent variables cannot be split by rows among workers: " +
			"this shard is one dependent group, as with crossed effects or a variable that all rows share; " +
			"fit such a model in one process, and otherwise give each worker at least two whole groups")
	}
	all, err := collective.AllGather(f.comm, [3]int{f.joint.groupCount, len(f.latents.start), f.sampler.getBatchSize()})
	f.counts = globalCounts{}
	for _, c := range all {
		f.counts = globalCounts{f.counts.groupCount + c[0], f.counts.latentCount + c[1], max(f.counts.batchSize, c[2])}
	}
	return err
}

// checkWholeGroups rejects a group that is split across workers, if their shards share one numbering of the groups.
//
// The numbering is taken as shared if most elements of a latent node have observations on exactly one worker, and every
// worker has such an element. Shards that each number their own groups from 0 overlap far more than that.
func (f *fit) checkWholeGroups() error {
	if f.comm == nil {
		return nil
	}
	isObserved, err := f.findObservedLatents()
	if err != nil {
		return err
	}
	if hasGaps, err := f.comm.AllReduceOr(slices.Contains(isObserved, false)); !hasGaps || err != nil {
		return err
	}
	local := map[string][]bool{}
	for _, node := range f.model.Latent {
		local[node.Name()], isObserved = isObserved[:getSize(node)], isObserved[getSize(node):]
	}
	all, err := collective.AllGather(f.comm, local)
	if err != nil {
		return err
	}
	for _, node := range f.model.Latent {
		byRank := convertSlice(all, func(observed map[string][]bool) []bool { return observed[node.Name()] })
		if i, ranks := findSplitElement(byRank); ranks != nil && i < getSize(node) {
			return fmt.Errorf("%s has observations on ranks %v, and each would count it as a group of its own: "+
				"give all the rows of a group to one worker", formatElementName(node, i), ranks)
		}
	}
	return nil
}

// findObservedLatents marks the latent variables whose row has more terms than their own densities account for.
func (f *fit) findObservedLatents() ([]bool, error) {
	p, j := f.terms.sparsity, f.joint
	varies := make([]bool, len(j.termRows))
	allLatents := slices.Repeat([]bool{true}, len(j.slots))
	if err := p.propagateNonzeros(p.forward, p.direction, allLatents, varies); err != nil {
		return nil, err
	}
	excess := make([]float64, j.rowCount)
	for t, row := range j.termRows {
		excess[row] += collective.BoolToFloat(varies[t])
	}
	for i := range j.slots {
		excess[j.getRow(i)]--
	}
	return convertSlice(j.slots, func(slot int) bool { return excess[slot/j.width] > 0 }), nil
}

// findSplitElement returns an element that several ranks observe, with those ranks, if the ranks share a numbering.
func findSplitElement(isObserved [][]bool) (index int, ranks []int) {
	observers := map[int][]int{}
	for rank, local := range isObserved {
		for i := range local {
			if local[i] {
				observers[i] = append(observers[i], rank)
			}
		}
	}
	exclusiveCount, hasExclusive := 0, make([]bool, len(isObserved))
	for i, list := range observers {
		if len(list) == 1 {
			exclusiveCount, hasExclusive[list[0]] = exclusiveCount+1, true
		} else if ranks == nil || i < index {
			index, ranks = i, list
		}
	}
	if 2*exclusiveCount <= len(observers) || slices.Contains(hasExclusive, false) {
		return 0, nil
	}
	return index, ranks
}

// allReduceBatch sums a batch over the workers.
func (f *fit) allReduceBatch(b batchEstimate) error {
	parts := [][]float64{b.score.RawVector().Data, b.information.RawMatrix().Data, b.scoreCovariance.RawMatrix().Data}
	sums := slices.Concat(parts...)
	err := f.comm.AllReduce(sums)
	for _, part := range parts {
		sums = sums[copy(part, sums):]
	}
	return err
}

// allReduceEstimate sums the workers' independent estimates, and returns the standard error of the sum.
func (f *fit) allReduceEstimate(value, stdErr float64) (sum, sumErr float64, err error) {
	all, err := collective.AllGather(f.comm, [2]float64{value, stdErr})
	var errs []float64
	for _, e := range all {
		sum, errs = sum+e[0], append(errs, e[1])
	}
	return sum, floats.Norm(errs, 2), err
}
