// Package tensorfile stores named tensors and text in the safetensors format,
// which PyTorch, JAX and NumPy also read and write.
package tensorfile

import (
	"fmt"
	"os"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/atomicfile"
)

// The limits also apply to writing, so every written file can be read.
const (
	// MaxBytes is the size of the largest file.
	MaxBytes int64 = 8 << 30
	// MaxHeaderBytes is the maximum size of the header, which holds names, shapes and metadata.
	MaxHeaderBytes = 16 << 20
)

// File is the content of a safetensors file.
//
// Tensors hold floats, integers or bools, and may be scalars or views. A tensor
// of int is written as int64, and F16 and BF16 are read as float32. A tensor
// with no elements is rejected, since Gorgonia cannot work with one.
//
// Every file is written with a checksum of all its bytes, which reading verifies and removes from Metadata.
type File struct {
	Tensors  map[string]*tensor.Dense
	Metadata map[string]string
	Verified bool // set by reading: the file had a checksum, as those of other programs do not
}

// Read reads the file at path.
func Read(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s: not a regular file", path)
	}
	if err := checkSize(info.Size()); err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return File{}, err
	}
	f, err := Decode(data)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Write atomically replaces the file at path.
func (f File) Write(path string) error {
	data, err := f.Encode()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return atomicfile.Write(path, data)
}

func checkSize(size int64) error {
	if size > MaxBytes {
		return fmt.Errorf("%d bytes exceeds the limit of %d GiB", size, MaxBytes>>30)
	}
	return nil
}
