package vae

import (
	"fmt"
	"hash/crc32"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/collective"
)

// shardSizes holds the number of examples on each rank.
type shardSizes []int

func gatherShardSizes(team *collective.Communicator, data *tensor.Dense) (shardSizes, error) {
	return collective.AllGather(team, data.Shape()[0])
}

func (s shardSizes) total() (n int) {
	for _, examples := range s {
		n += examples
	}
	return n
}

// splitBatch apportions a batch to the ranks in proportion to their shards (Adams' method). Each rank gets one row,
// and each further row goes to the rank that would need the most updates to finish an epoch.
func (s shardSizes) splitBatch(batchSize int) ([]int, error) {
	if batchSize < len(s) {
		return nil, fmt.Errorf("Settings.BatchSize is %d, but must be at least the number of ranks, %d", batchSize, len(s))
	}
	rows := slices.Repeat([]int{1}, len(s))
	for range batchSize - len(s) {
		slowestRank := 0
		for rank := range s {
			if s[rank]*rows[slowestRank] > s[slowestRank]*rows[rank] {
				slowestRank = rank
			}
		}
		rows[slowestRank]++
	}
	return rows, nil
}

// checkRanksAgree returns an error unless settings and weights are equal on all ranks.
func checkRanksAgree(team *collective.Communicator, settings string, weights gorgonia.Nodes) error {
	if err := team.CheckEqual("settings", settings); team == nil || err != nil {
		return err
	}
	var sum uint32
	for _, n := range weights {
		sum = crc32.Update(sum, crc32.IEEETable, getTensor(n).Raw)
	}
	return team.CheckEqual("weights", fmt.Sprintf("the checksum %08x", sum))
}

// computeDataChecksum returns the CRC-32 of all ranks' bytes in rank order, which is independent of the shard sizes.
func computeDataChecksum(team *collective.Communicator, local []byte) (sum uint32, err error) {
	for rank := 0; rank < team.Size() && err == nil; rank++ {
		var next float64
		if rank == team.Rank() {
			next = float64(crc32.Update(sum, crc32.IEEETable, local))
		}
		next, err = team.AllReduceScalar(next)
		sum = uint32(next)
	}
	return sum, err
}

// allReduceMean converts a mean over this rank's data to the mean over the data of all ranks.
func allReduceMean(team *collective.Communicator, mean node, data *tensor.Dense) (node, error) {
	if team == nil {
		return mean, nil
	}
	values, err := autodiff.Eval(autodiff.Value(mean))
	if err != nil {
		return nil, err
	}
	sizes, err := gatherShardSizes(team, data)
	if err != nil {
		return nil, err
	}
	floats.Scale(float64(sizes[team.Rank()])/float64(sizes.total()), values)
	if err := team.AllReduce(values); err != nil {
		return nil, err
	}
	return ops.Convert(ops.Const(mean.Graph(), values), mean.Dtype()), nil
}
