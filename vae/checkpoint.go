package vae

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/internal/validate"
)

// maxMetadataEpochs is the length of the longest curve that is stored as JSON, in a header of limited size.
const maxMetadataEpochs = 1 << 16

// Save writes a checkpoint: the weights, Adam's moments, the chains, the curve and the random state.
// The file is written as by [Model.Save]. [Model.Load] and [LoadDense] read its weights too.
// With Workers, all ranks call it, and rank 0 writes the file.
func (t *Trainer) Save(path string) (err error) {
	defer addPackagePrefix(&err)
	if err := t.checkInitialised(); err != nil {
		return err
	}
	if t.failure != nil {
		return fmt.Errorf("a run that failed cannot be saved: %w", errors.Unwrap(t.failure))
	}
	state, err := t.solver.MarshalBinary()
	if err != nil {
		return err
	}
	fingerprint, err := t.runFingerprint()
	if err != nil {
		return err
	}
	return t.team.RunOnRoot(func() error { return t.writeCheckpoint(path, fingerprint, state) })
}

func (t *Trainer) writeCheckpoint(path string, fingerprint map[string]string, state []byte) error {
	file, err := t.model.toFile()
	if err != nil {
		return err
	}
	stored := storedCheckpoint{
		Update: t.history.Update, First: t.history.First, Fingerprint: fingerprint, SolverBytes: len(state),
	}
	words := make([]int64, ceilDiv(len(state), 8))
	state = append(state, make([]byte, 8*len(words)-len(state))...)
	if _, err := binary.Decode(state, binary.LittleEndian, words); err != nil {
		return err
	}
	stored.SolverCRC32, file.Tensors[solverKey] = crc32.ChecksumIEEE(state), tensor.New(tensor.WithBacking(words))

	curve := append(slices.Clone(t.history.Curve), t.history.Sum)
	if len(curve) > maxMetadataEpochs || !validate.IsFinite(floats.Sum(curve)) {
		file.Tensors[curveKey] = tensor.New(tensor.WithShape(len(curve)), tensor.WithBacking(curve))
	} else {
		stored.Curve, stored.Sum = t.history.Curve, t.history.Sum
	}
	if err := encodeMetadata(file, checkpointKey, stored); err != nil {
		return err
	}
	return file.Write(path)
}

// checkCheckpointSize rejects a run whose checkpoint would exceed the limit on files. A checkpoint holds each
// parameter four times: as a weight, and in the solver's state with Adam's two moments.
func (t *Trainer) checkCheckpointSize(hasChains bool) error {
	const batchBuffersPerChain = 16 // a bound on the chain's own state
	var elements float64
	for _, p := range t.model.params() {
		elements += 4 * float64(p.Shape().TotalSize())
	}
	for _, n := range t.model.Fixed {
		elements += float64(n.Shape().TotalSize())
	}
	if hasChains {
		rows := t.config.exampleCount + batchBuffersPerChain*t.config.BatchSize
		elements += float64(rows) * float64(rowSize(t.model.Decoder.Latent.Shape()))
	}
	size := elements*float64(t.model.dtype().Size()) + 2*tensorfile.MaxHeaderBytes
	if size > float64(tensorfile.MaxBytes) {
		return fmt.Errorf("a checkpoint of this run would take %.1f GiB, above the limit of %d GiB: it holds Params four "+
			"times, and under SAGD and HMC a latent for each of the %d examples",
			size/(1<<30), tensorfile.MaxBytes>>30, t.config.exampleCount)
	}
	return nil
}

// Restore resumes from a checkpoint. On the same instruction set, the result is bit-identical to that of an
// uninterrupted run. The model, data and settings must match those of the checkpoint, and the error names any that
// differ. A damaged file is rejected.
//
// Each rank reads the file. The number of ranks may differ if the shards, concatenated in rank order, are the same
// data; the result is then not bit-identical.
func (t *Trainer) Restore(path string) (err error) {
	defer addPackagePrefix(&err)
	if err := t.checkInitialised(); err != nil {
		return err
	}
	defer t.team.PropagateOnReturn(&err)
	file, err := readFile(path)
	if err != nil {
		return err
	}
	return wrapWithPath(path, t.restoreFile(file))
}

func (t *Trainer) restoreFile(file tensorfile.File) error {
	stored, state, err := decodeCheckpoint(file)
	if err != nil {
		return err
	}
	fingerprint, err := t.runFingerprint()
	if err != nil {
		return err
	}
	if err := compareFingerprints(stored.Fingerprint, fingerprint); err != nil {
		return err
	}
	if stored.Update < 0 || stored.Update > t.config.totalUpdates() ||
		len(stored.Curve) != t.config.progressAt(stored.Update).Epoch {
		return fmt.Errorf("the checkpoint is damaged: it has %d epochs after update %d", len(stored.Curve), stored.Update)
	}
	weights, err := t.model.decodeWeights(file)
	if err != nil {
		return err
	}
	if !file.Verified {
		if err := t.model.compareWithSolverState(weights, state); err != nil {
			return err
		}
	}
	if err := t.solver.UnmarshalBinary(state); err != nil {
		return err
	}
	t.history, t.failure = history{Update: stored.Update, Curve: stored.Curve, Sum: stored.Sum, First: stored.First}, nil
	t.model.setWeights(weights)
	return nil
}

// decodeCheckpoint returns the metadata of a checkpoint, and the solver's state.
func decodeCheckpoint(file tensorfile.File) (stored storedCheckpoint, state []byte, err error) {
	words := file.Tensors[solverKey]
	if file.Metadata[checkpointKey] == "" || words == nil || words.Dtype() != tensor.Int64 {
		return stored, nil, errors.New("not a checkpoint; use Model.Load for a file that holds only weights")
	}
	if stored, err = decodeMetadata[storedCheckpoint](file, checkpointKey); err != nil {
		return stored, nil, err
	}
	if curve := file.Tensors[curveKey]; curve != nil && curve.Dtype() == tensor.Float64 {
		values := curve.Float64s()
		stored.Curve, stored.Sum = values[:len(values)-1], values[len(values)-1]
	}
	if state, err = binary.Append(nil, binary.LittleEndian, words.Int64s()); err != nil {
		return stored, nil, err
	}
	if stored.SolverCRC32 != crc32.ChecksumIEEE(state) || stored.SolverBytes < 0 || stored.SolverBytes > len(state) {
		return stored, nil, errors.New("the checkpoint is damaged: the checksum or length of the solver's state is wrong")
	}
	return stored, state[:stored.SolverBytes], nil
}

// compareWithSolverState verifies the parameters of a checkpoint that predates the checksum of the whole file.
// The solver's state has a checksum of its own, and holds a verbatim copy of each parameter.
func (m *Model) compareWithSolverState(weights decodedWeights, state []byte) error {
	for _, p := range m.params() {
		if !bytes.Contains(state, weights.values[p].Raw) {
			return fmt.Errorf("the checkpoint is damaged: the weights %q differ from the solver's copy", p.Name())
		}
	}
	return nil
}

// compareFingerprints reports the fields of current that differ in saved. If the methods differ, it omits the fields
// that saved lacks.
func compareFingerprints(saved, current map[string]string) error {
	maps.DeleteFunc(saved, func(name, _ string) bool { return current[name] == "" })
	maps.DeleteFunc(current, func(name, _ string) bool {
		return saved[name] == "" && saved["Method"] != current["Method"]
	})
	if differences := validate.NewFingerprint(saved).Diff(validate.NewFingerprint(current)); differences != nil {
		return fmt.Errorf("the checkpoint was made with %s", strings.Join(differences, "; "))
	}
	return nil
}
