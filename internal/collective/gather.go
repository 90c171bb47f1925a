package collective

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
)

// An allGatherer is a workers.Group with a native all-gather, as those of mpi.Run and workers.Local are.
type allGatherer interface {
	// AllGather copies data[offsets[r]:offsets[r+1]] from each rank r to all the others, as an in-place
	// MPI_Allgatherv does. All ranks pass the same offsets, which run from 0 to len(data).
	AllGather(data []byte, offsets []int) error
}

// AllGather returns the value of each rank, in rank order. The value must be encodable by gob.
func AllGather[T any](c *Communicator, value T) ([]T, error) {
	if c == nil {
		return []T{value}, nil
	}
	if err := c.PropagateError(nil); err != nil {
		return nil, err
	}
	return gatherValues(c, value)
}

// Broadcast broadcasts the value of rank 0.
func Broadcast[T any](c *Communicator, value T) (zero T, err error) {
	if c.Rank() > 0 {
		value = zero
	}
	values, err := AllGather(c, value)
	if err != nil {
		return zero, err
	}
	return values[0], nil
}

// gatherValues is AllGather without the status check.
func gatherValues[T any](c *Communicator, value T) ([]T, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return nil, err
	}
	encoded.Write(make([]byte, -encoded.Len()&3)) // pads to whole words for gatherBySum
	data, offsets, err := c.gatherBytes(encoded.Bytes())
	values := make([]T, c.Size())
	for rank := 0; rank < c.Size() && err == nil; rank++ {
		err = gob.NewDecoder(bytes.NewReader(data[offsets[rank]:offsets[rank+1]])).Decode(&values[rank])
	}
	return values, markShared(err)
}

// gatherBytes concatenates the ranks' bytes. It uses AllGather only if every rank has it, since a program may wrap
// the group on some ranks only, which hides the method there.
func (c *Communicator) gatherBytes(local []byte) (data []byte, offsets []int, err error) {
	gatherer, isGatherer := c.group.(allGatherer)
	counts := make([]float64, c.Size()+1) // each rank's byte count, then the number of ranks without AllGather
	counts[c.Rank()], counts[c.Size()] = float64(len(local)), BoolToFloat(!isGatherer)
	if err := c.group.Sum64(counts); err != nil {
		return nil, nil, err
	}
	offsets = make([]int, c.Size()+1)
	for rank := range c.Size() {
		offsets[rank+1] = offsets[rank] + int(counts[rank])
	}
	data = make([]byte, offsets[c.Size()])
	copy(data[offsets[c.Rank()]:], local)
	if counts[c.Size()] > 0 {
		return data, offsets, c.gatherBySum(data)
	}
	return data, offsets, gatherer.AllGather(data, offsets)
}

// gatherBySum is the fallback for users' groups. Each 32-bit word is nonzero on at most one rank, so its sum is exact.
func (c *Communicator) gatherBySum(data []byte) error {
	words := make([]float64, len(data)/4)
	for i := range words {
		words[i] = float64(binary.LittleEndian.Uint32(data[4*i:]))
	}
	err := c.group.Sum64(words)
	for i, word := range words {
		binary.LittleEndian.PutUint32(data[4*i:], uint32(word))
	}
	return err
}
