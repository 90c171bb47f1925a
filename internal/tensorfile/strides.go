package tensorfile

import (
	"iter"

	"gorgonia.org/tensor"
)

// RowMajorBytes returns the elements of t in row-major order. It is t's own memory if they are contiguous.
func RowMajorBytes(t *tensor.Dense) []byte {
	size := int(t.Dtype().Size())
	var data []byte
	for start, end := range contiguousRanges(t) {
		if end-start == t.Shape().TotalSize() {
			return t.Raw[start*size : end*size]
		}
		data = append(data, t.Raw[start*size:end*size]...)
	}
	return data
}

// SetRowMajorBytes overwrites the elements of t in place. It is the inverse of RowMajorBytes.
func SetRowMajorBytes(t *tensor.Dense, data []byte) {
	size := int(t.Dtype().Size())
	for start, end := range contiguousRanges(t) {
		data = data[copy(t.Raw[start*size:end*size], data):]
	}
}

// contiguousRanges yields the index ranges of t's backing array that hold its elements in row-major order.
func contiguousRanges(t *tensor.Dense) iter.Seq2[int, int] {
	shape, strides := t.Shape(), t.Strides()
	// Gorgonia may give a row or column vector just one stride.
	stride := func(axis int) int { return strides[min(axis, len(strides)-1)] }
	outerAxes, length := len(shape), 1
	for outerAxes > 0 && (shape[outerAxes-1] == 1 || stride(outerAxes-1) == length) {
		outerAxes--
		length *= shape[outerAxes]
	}
	return func(yield func(start, end int) bool) {
		var visitAxis func(axis, offset int) bool
		visitAxis = func(axis, offset int) bool {
			if axis == outerAxes {
				return yield(offset, offset+length)
			}
			more := true
			for i := 0; more && i < shape[axis]; i++ {
				more = visitAxis(axis+1, offset+i*stride(axis))
			}
			return more
		}
		visitAxis(0, 0)
	}
}
