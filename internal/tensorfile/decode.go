package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/nlpodyssey/safetensors"
	"gorgonia.org/tensor"
)

// prefixBytes is the size of the header's length prefix.
const prefixBytes = 8

var errNoElements = errors.New("it has no elements")

// Decode parses the bytes of a file. The result shares no memory with them.
func Decode(data []byte) (File, error) {
	if err := checkFrame(data); err != nil {
		return File{}, err
	}
	expected, stored := computeChecksum(data)
	if !bytes.Equal(expected, stored) {
		return File{}, errChecksum
	}
	// This checks that the tensors tile the rest of the file exactly.
	headerBytes, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return File{}, fmt.Errorf("the file is truncated, damaged or of an unknown type: %w", err)
	}
	body := data[prefixBytes+headerBytes:]
	f := File{Tensors: map[string]*tensor.Dense{}, Metadata: header.Metadata()}
	if f.Verified = stored != nil; !f.Verified && hasChecksum(f.Metadata) {
		return File{}, errChecksum
	}
	delete(f.Metadata, ChecksumKey)
	for name, info := range header.Tensors() {
		f.Tensors[name], err = decodeTensor(info, body[info.DataOffsets[0]:info.DataOffsets[1]])
		if err != nil {
			return File{}, fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	return f, nil
}

// checkFrame validates the length prefix and the size limits, and diagnoses common wrong file types.
func checkFrame(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("the file is empty")
	case len(data) <= prefixBytes:
		return errors.New("the file is truncated")
	case data[prefixBytes] != '{' && bytes.HasPrefix(data, []byte("PK")):
		return errors.New("not a safetensors file but a zip archive, as torch.save writes: use safetensors.torch.save_file")
	case data[prefixBytes] != '{':
		return fmt.Errorf("not a safetensors file: it starts with %q", data[:min(len(data), 32)])
	}
	switch n := binary.LittleEndian.Uint64(data); {
	case n > MaxHeaderBytes:
		return fmt.Errorf("a header of %d bytes exceeds the limit of %d MiB", n, MaxHeaderBytes>>20)
	case n > uint64(len(data)-prefixBytes):
		return errors.New("the file is truncated within its header")
	}
	return checkSize(int64(len(data)))
}

func decodeTensor(info *safetensors.TensorInfo, raw []byte) (*tensor.Dense, error) {
	if len(raw) == 0 {
		return nil, errNoElements
	}
	shape := make([]int, len(info.Shape))
	for i, length := range info.Shape {
		shape[i] = int(length)
	}
	switch info.DType {
	case safetensors.BF16:
		return widenToFloat32(shape, raw, func(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }), nil
	case safetensors.F16:
		return widenToFloat32(shape, raw, decodeFloat16), nil
	}
	for dtype, stored := range storedTypes {
		if stored == info.DType {
			values := reflect.MakeSlice(reflect.SliceOf(dtype.Type), len(raw)/int(dtype.Size()), len(raw)/int(dtype.Size()))
			_, err := binary.Decode(raw, binary.LittleEndian, values.Interface())
			return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values.Interface())), err
		}
	}
	return nil, fmt.Errorf("its type %v is not supported", info.DType)
}

// widenToFloat32 converts 16-bit floats to float32.
func widenToFloat32(shape []int, raw []byte, convert func(uint16) float32) *tensor.Dense {
	values := make([]float32, len(raw)/2)
	for i := range values {
		values[i] = convert(binary.LittleEndian.Uint16(raw[2*i:]))
	}
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

// decodeFloat16 widens an IEEE 754 half-precision number.
func decodeFloat16(h uint16) float32 {
	sign, exponent, fraction := uint32(h>>15)<<31, uint32(h>>10&0x1f), uint32(h&0x3ff)
	switch exponent {
	case 0: // zero or subnormal
		return math.Float32frombits(sign | math.Float32bits(float32(fraction)*0x1p-24))
	case 0x1f: // infinite or NaN
		exponent = 0xff
	default:
		exponent += 127 - 15
	}
	return math.Float32frombits(sign | exponent<<23 | fraction<<13)
}
