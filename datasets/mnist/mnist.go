// Package mnist reads image data sets in the IDX format, such as MNIST, Fashion-MNIST and EMNIST, and fetches MNIST
// itself.
package mnist

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/tensor"
)

// Data is a data set with its usual split.
type Data struct {
	Name        string // what its file names start with, such as "emnist-letters"; MNIST's have no prefix
	Train, Test Set
}

// Set holds labelled greyscale images of one size.
type Set struct {
	Rows, Cols int
	Pixels     []byte // image after image, each row after row
	Labels     []byte // as stored: EMNIST's letters, for one, run from 1 to 26
}

// Load reads the data set in the directory at path. If the directory holds several, select one by the path of any of
// its files.
//
// A data set is four files, named like train-images-idx3-ubyte and t10k-labels-idx1-ubyte. A name may have a prefix,
// "test" for "t10k", dots for dashes and a final ".gz". Whatever its name, a file may be gzipped or not, and may hold
// up to [MaxBytes].
func Load(path string) (*Data, error) {
	prefix, files, err := locateFiles(path)
	if err != nil {
		return nil, fmt.Errorf("mnist: %w", err)
	}
	train, err := readSet(files[trainImages], files[trainLabels])
	if err != nil {
		return nil, fmt.Errorf("mnist: %w", err)
	}
	test, err := readSet(files[testImages], files[testLabels])
	if err != nil {
		return nil, fmt.Errorf("mnist: %w", err)
	}
	if train.Rows != test.Rows || train.Cols != test.Cols {
		return nil, fmt.Errorf("mnist: %s has images of %d×%d, but %s has images of %d×%d",
			files[trainImages][0], train.Rows, train.Cols, files[testImages][0], test.Rows, test.Cols)
	}
	return &Data{Name: strings.Trim(prefix, "-"), Train: train, Test: test}, nil
}

func readSet(imagePaths, labelPaths []string) (Set, error) {
	images, err := readCopies(imagePaths, imageRank)
	if err != nil {
		return Set{}, err
	}
	labels, err := readCopies(labelPaths, labelRank)
	if err != nil {
		return Set{}, err
	}
	if images.shape[0] != labels.shape[0] {
		return Set{}, fmt.Errorf("%s has %d images, but %s has %d labels",
			imagePaths[0], images.shape[0], labelPaths[0], labels.shape[0])
	}
	return Set{Rows: images.shape[1], Cols: images.shape[2], Pixels: images.data, Labels: labels.data}, nil
}

// readCopies reads files that should be the same, as when an archive was kept beside its decompressed copy.
func readCopies(paths []string, rank int) (idxArray, error) {
	first, err := readIDX(paths[0], rank)
	if err != nil {
		return idxArray{}, err
	}
	for _, path := range paths[1:] {
		other, err := readIDX(path, rank)
		if err != nil {
			return idxArray{}, err
		}
		if !slices.Equal(first.shape, other.shape) || !bytes.Equal(first.data, other.data) {
			return idxArray{}, fmt.Errorf("%s and %s differ: remove one", paths[0], path)
		}
	}
	return first, nil
}

// Len returns the number of images.
func (s Set) Len() int { return len(s.Labels) }

// isValid reports whether s has at least one pixel, and as many as its shape implies.
func (s Set) isValid() bool {
	return s.Rows > 0 && s.Cols > 0 && s.Len() > 0 &&
		float64(s.Len())*float64(s.Rows)*float64(s.Cols) == float64(len(s.Pixels)) // An int product could overflow.
}

// Float32 returns a new matrix with one image per row, scaled to [0, 1]. It returns nil if s has no
// pixels, or if their number is not Len × Rows × Cols.
func (s Set) Float32() *tensor.Dense { return scalePixels[float32](s) }

// Float64 is like [Set.Float32], in double precision.
func (s Set) Float64() *tensor.Dense { return scalePixels[float64](s) }

func scalePixels[T float32 | float64](s Set) *tensor.Dense {
	if !s.isValid() {
		return nil
	}
	values := make([]T, len(s.Pixels))
	for i, p := range s.Pixels {
		values[i] = T(p) / 255
	}
	return tensor.New(tensor.WithShape(s.Len(), s.Rows*s.Cols), tensor.WithBacking(values))
}

// Transposed returns a copy with each image's rows and columns exchanged. This turns EMNIST upright, whose files hold
// each image column after column. The copy has no images if the number of pixels is not Len × Rows × Cols.
func (s Set) Transposed() Set {
	if !s.isValid() {
		return Set{Rows: s.Cols, Cols: s.Rows}
	}
	t := Set{Rows: s.Cols, Cols: s.Rows, Pixels: make([]byte, len(s.Pixels)), Labels: slices.Clone(s.Labels)}
	for n := range s.Len() {
		start := n * s.Rows * s.Cols
		for r := range s.Rows {
			for c := range s.Cols {
				t.Pixels[start+c*s.Rows+r] = s.Pixels[start+r*s.Cols+c]
			}
		}
	}
	return t
}
