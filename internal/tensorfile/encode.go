package tensorfile

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/nlpodyssey/safetensors"
	"gorgonia.org/tensor"
)

// Encode returns the bytes of the file. Equal content gives equal bytes.
func (f File) Encode() ([]byte, error) {
	// JSON would silently alter text that is not UTF-8.
	for key, value := range f.Metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("metadata %q is not UTF-8 text", key)
		}
	}
	views := make(map[string]view, len(f.Tensors))
	for name, t := range f.Tensors {
		if name == "__metadata__" || !utf8.ValidString(name) {
			return nil, fmt.Errorf("a tensor cannot be named %q", name)
		}
		v, err := encodeTensor(t)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		views[name] = v
	}
	metadata := map[string]string{}
	maps.Copy(metadata, f.Metadata)
	metadata[ChecksumKey] = checksumPlaceholder
	data, err := safetensors.Serialize(views, metadata)
	if err != nil {
		return nil, err
	}
	if err := checkFrame(data); err != nil {
		return nil, err
	}
	digits, placeholder := computeChecksum(data)
	copy(placeholder, digits)
	return data, nil
}

// view replaces safetensors.TensorView, which rejects scalars.
type view struct {
	dtype safetensors.DType
	shape []uint64
	data  []byte
}

func (v view) DType() safetensors.DType { return v.dtype }
func (v view) Shape() []uint64          { return v.shape }
func (v view) Data() []byte             { return v.data }
func (v view) DataLen() uint64          { return uint64(len(v.data)) }

// storedTypes holds the element types that are read and written unchanged.
var storedTypes = map[tensor.Dtype]safetensors.DType{
	tensor.Float32: safetensors.F32, tensor.Float64: safetensors.F64, tensor.Bool: safetensors.BOOL,
	tensor.Int8: safetensors.I8, tensor.Int16: safetensors.I16, tensor.Int32: safetensors.I32,
	tensor.Int64: safetensors.I64, tensor.Uint8: safetensors.U8, tensor.Uint16: safetensors.U16,
	tensor.Uint32: safetensors.U32, tensor.Uint64: safetensors.U64,
}

func encodeTensor(t *tensor.Dense) (v view, err error) {
	if t == nil || t.MemSize() == 0 {
		return view{}, errNoElements
	}
	v.shape = make([]uint64, t.Dims())
	for i, d := range t.Shape() {
		v.shape[i] = uint64(d)
	}
	if t.Dtype() == tensor.Int {
		v.dtype = safetensors.I64
		for start, end := range contiguousRanges(t) {
			for _, x := range t.Ints()[start:end] {
				v.data = binary.LittleEndian.AppendUint64(v.data, uint64(x))
			}
		}
		return v, nil
	}
	var supported bool
	if v.dtype, supported = storedTypes[t.Dtype()]; !supported {
		return view{}, fmt.Errorf("its type is %v, but only floats, integers and bools are written", t.Dtype())
	}
	v.data = RowMajorBytes(t)
	if bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1; bigEndian {
		v.data = slices.Clone(v.data)
		for element := range slices.Chunk(v.data, int(t.Dtype().Size())) {
			slices.Reverse(element)
		}
	}
	return v, nil
}
