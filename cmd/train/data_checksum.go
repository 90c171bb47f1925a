package main

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/sagd-go/sagd/datasets/mnist"
)

// checksumPixels identifies a set of images. Weights files store the result, so the formula never changes.
func checksumPixels(set mnist.Set) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(set.Pixels))
}

// checkRanksHaveSameImages detects a path that names different files on different machines.
func (j *job) checkRanksHaveSameImages(data *mnist.Data) error {
	return j.comm.CheckEqual("--data", fmt.Sprintf("checksums %s and %s", checksumPixels(data.Train),
		checksumPixels(data.Test)))
}

// checkRanksHaveSameValues is checkRanksHaveSameImages for a CSV column.
func (j *job) checkRanksHaveSameValues(values []float64) error {
	encoded, _ := binary.Append(nil, binary.LittleEndian, values) // It cannot fail for []float64.
	return j.comm.CheckEqual("--data", fmt.Sprintf("%d values with checksum %08x", len(values),
		crc32.ChecksumIEEE(encoded)))
}

// checkDefaultData refuses to apply a model to MNIST, merely because --data was omitted, if it was trained on other
// images. trainChecksum is that of the loaded training set.
func (m imageModel) checkDefaultData(j *job, trainChecksum string) error {
	if j.Data == "" && m.trainChecksum != "" && m.trainChecksum != trainChecksum {
		return newUsageError("the model was not trained on MNIST, the default data set: specify its images with --data")
	}
	return nil
}
