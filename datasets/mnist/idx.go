package mnist

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// MaxBytes is the maximum decompressed size of one file. It is about 20 times MNIST's training images, and twice the
// largest file of EMNIST.
const MaxBytes = 1 << 30

const (
	unsignedByte = 0x08 // IDX's code for the type of the elements
	labelRank    = 1
	imageRank    = 3
)

// idxArray is the content of an IDX file.
type idxArray struct {
	shape []int
	data  []byte
}

func readIDX(path string, rank int) (idxArray, error) {
	f, err := os.Open(path)
	if err != nil {
		return idxArray{}, err
	}
	defer f.Close()
	a, err := decodeIDX(f, rank)
	if err != nil {
		return idxArray{}, fmt.Errorf("%s: %w", path, err)
	}
	return a, nil
}

// decodeIDX reads an array of bytes with the given number of dimensions.
func decodeIDX(file io.Reader, rank int) (idxArray, error) {
	r, err := decompress(file)
	if err != nil {
		return idxArray{}, wrapReadError(err)
	}
	if err := checkMagic(r, rank); err != nil {
		return idxArray{}, err
	}
	header := make([]uint32, 1+rank)
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return idxArray{}, wrapReadError(err)
	}
	shape, size, err := checkShape(header[1:])
	if err != nil {
		return idxArray{}, err
	}
	// Memory grows with the bytes read, never with the size that the header declares. Reading one more byte detects
	// trailing data, and makes gzip verify its checksum.
	data, err := io.ReadAll(io.LimitReader(r, int64(size)+1))
	switch {
	case err != nil:
		return idxArray{}, wrapReadError(err)
	case len(data) < size:
		return idxArray{}, fmt.Errorf("the file is truncated: it holds %d of the %d bytes declared", len(data), size)
	case len(data) > size:
		return idxArray{}, fmt.Errorf("the file holds more than the %d bytes that its header declares", size)
	}
	return idxArray{shape, data}, nil
}

// decompress detects gzip by its magic number, since browsers and servers decompress without renaming.
func decompress(r io.Reader) (*bufio.Reader, error) {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	z, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(z), nil
}

// checkMagic returns an error that describes r's content, unless that is IDX of the given rank.
func checkMagic(r *bufio.Reader, rank int) error {
	head, err := r.Peek(512)
	switch {
	case len(head) == 0 && errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case len(head) < 4, err != nil && !errors.Is(err, io.EOF):
		return wrapReadError(err)
	case head[0] != 0 || head[1] != 0:
		return fmt.Errorf("not an IDX file: it looks like %s", http.DetectContentType(head))
	case head[2] != unsignedByte:
		return fmt.Errorf("the elements have IDX type %#02x, but only unsigned bytes (%#02x) are read", head[2], unsignedByte)
	case int(head[3]) != rank:
		return fmt.Errorf("wrong kind of IDX file: its rank is %d, not %d (images have %d, labels %d)",
			head[3], rank, imageRank, labelRank)
	}
	return nil
}

func checkShape(dims []uint32) (shape []int, size int, err error) {
	total := uint64(1)
	for _, d := range dims {
		total *= uint64(d)
		if total == 0 {
			return nil, 0, fmt.Errorf("the header's shape %v holds no data", dims)
		}
		if total > MaxBytes {
			return nil, 0, fmt.Errorf("the header's shape %v exceeds the limit of %d MiB", dims, MaxBytes>>20)
		}
		shape = append(shape, int(d))
	}
	return shape, int(total), nil
}

// wrapReadError reports an early end of file as truncation.
func wrapReadError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is truncated")
	}
	return fmt.Errorf("cannot read the file: %w", err)
}
