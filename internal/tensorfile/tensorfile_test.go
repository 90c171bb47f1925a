package tensorfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/corrupt"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertErrorContains(t *testing.T, err error, path, cause string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error()[len(path):], cause) {
		t.Errorf("error = %v, expected one with the path and %q", err, cause)
	}
}

func encodeFrame(header, body string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+body...)
}

func encodeTensorFile(dtype, shape, offsets, body string) []byte {
	return encodeFrame(`{"w":{"dtype":"`+dtype+`","shape":`+shape+`,"data_offsets":`+offsets+`}}`, body)
}

func newTensor[T any](values []T, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

func assertTensorEqual(t *testing.T, name string, actual, expected *tensor.Dense) {
	t.Helper()
	if !slices.Equal(actual.Shape(), expected.Shape()) || !reflect.DeepEqual(actual.Data(), expected.Data()) {
		t.Errorf("%s = %v %v, expected %v %v", name, actual.Shape(), actual.Data(), expected.Shape(), expected.Data())
	}
}

func TestRoundTrip(t *testing.T) {
	matrix := func() *tensor.Dense { return newTensor([]float32{1, 2, 3, 4, 5, 6}, 2, 3) }
	transposed := matrix()
	must(t, transposed.T())
	column, err := matrix().Slice(nil, tensor.S(1))
	must(t, err)
	cases := map[string][2]*tensor.Dense{
		"matrix":       {matrix(), matrix()},
		"transposed":   {transposed, newTensor([]float32{1, 4, 2, 5, 3, 6}, 3, 2)},
		"column":       {column.(*tensor.Dense), newTensor([]float32{2, 5}, 2)},
		"column-major": {tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float32{1, 2, 3, 4, 5, 6})), matrix()},
		"scalar":       {tensor.New(tensor.FromScalar(math.Pi)), tensor.New(tensor.FromScalar(math.Pi))},
		"one":          {newTensor([]float64{math.Inf(-1)}, 1, 1), newTensor([]float64{math.Inf(-1)}, 1, 1)},
		"bool":         {newTensor([]bool{true, false}, 2), newTensor([]bool{true, false}, 2)},
		"uint8":        {newTensor([]uint8{0, 255}, 2), newTensor([]uint8{0, 255}, 2)},
		"int32":        {tensor.New(tensor.FromScalar(int32(-7))), tensor.New(tensor.FromScalar(int32(-7)))},
		"int":          {newTensor([]int{-1, 7}, 1, 2), newTensor([]int64{-1, 7}, 1, 2)},
		"int64":        {newTensor([]int64{math.MinInt64, math.MaxInt64}, 2, 1), newTensor([]int64{math.MinInt64, math.MaxInt64}, 2, 1)},
	}
	f := File{Tensors: map[string]*tensor.Dense{}, Metadata: map[string]string{"θ": "<\"\n>", "version": "1"}}
	for name, c := range cases {
		f.Tensors[name] = c[0]
	}
	path := filepath.Join(t.TempDir(), "w")
	must(t, f.Write(path))
	actual, err := Read(path)
	must(t, err)
	for name, c := range cases {
		assertTensorEqual(t, name, actual.Tensors[name], c[1])
	}
	if !reflect.DeepEqual(actual.Metadata, f.Metadata) {
		t.Errorf("metadata = %v", actual.Metadata)
	}
	first, err := os.ReadFile(path)
	must(t, err)
	if second, err := actual.Encode(); err != nil || !bytes.Equal(first, second) {
		t.Errorf("equal content gave other bytes, error %v", err)
	}
}

func TestDecodeKnownBits(t *testing.T) {
	inf := float32(math.Inf(1))
	for dtype, c := range map[string]struct {
		body     string
		expected []float32
	}{
		"F16":  {"\x00\xc0\xff\x7b\x01\x80\x00\x7c", []float32{-2, 65504, -0x1p-24, inf}},
		"BF16": {"\x00\xc0\x49\x40\x00\x00\x80\x7f", []float32{-2, 3.140625, 0, inf}},
	} {
		f, err := Decode(encodeTensorFile(dtype, "[4]", "[0,8]", c.body))
		must(t, err)
		assertTensorEqual(t, dtype, f.Tensors["w"], newTensor(c.expected, 4))
	}
}

var invalidFiles = []struct {
	content []byte
	cause   string
}{
	{nil, "empty"},
	{[]byte("<!DOCTYPE html>"), "DOCTYPE"},
	{[]byte("PK\x03\x04\x00\x00\x08\x08\x00\x00"), "torch.save"},
	{[]byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"), "limit"},
	{encodeTensorFile("F32", "[1]", "[0,4]", "abcd")[:20], "truncated"},
	{encodeTensorFile("F32", "[1]", "[0,4]", "abc"), "truncated"},
	{encodeTensorFile("F32", "[1]", "[0,4]", "abcde"), "damaged"},
	{encodeTensorFile("F32", "[1]", "[4,8]", "abcdefgh"), "offset"},
	{encodeTensorFile("F32", "[2]", "[0,4]", "abcd"), "mismatch"},
	{encodeTensorFile("F32", "[4611686018427387905]", "[0,4]", "abcd"), "overflow"},
	{encodeTensorFile("F32", "[1000000000000]", "[0,4000000000000]", ""), "truncated"},
	{encodeTensorFile("F32", "[0,18446744073709551615]", "[0,0]", ""), "no elements"},
	{encodeTensorFile("F8_E4M3", "[1]", "[0,1]", "a"), "F8_E4M3"},
}

func TestReadNamesPathAndCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w")
	for _, c := range invalidFiles {
		must(t, os.WriteFile(path, c.content, 0o644))
		_, err := Read(path)
		assertErrorContains(t, err, path, c.cause)
	}
	must(t, os.Truncate(path, MaxBytes+1))
	_, err := Read(path)
	assertErrorContains(t, err, path, "limit")
}

func TestFailedWriteKeepsOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w")
	must(t, File{Metadata: map[string]string{"age": "old"}}.Write(path))
	for cause, f := range map[string]File{
		"no elements": {Tensors: map[string]*tensor.Dense{"w": nil}},
		"has no elements": {Tensors: map[string]*tensor.Dense{
			"w": tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(0)),
		}},
		"complex64":       {Tensors: map[string]*tensor.Dense{"w": newTensor([]complex64{1}, 1)}},
		"cannot be named": {Tensors: map[string]*tensor.Dense{"__metadata__": newTensor([]int{1}, 1)}},
		"UTF-8":           {Metadata: map[string]string{"state": "\xff"}},
		"limit":           {Metadata: map[string]string{"log": strings.Repeat("a", MaxHeaderBytes)}},
	} {
		assertErrorContains(t, f.Write(path), path, cause)
	}
	if f, err := Read(path); err != nil || f.Metadata["age"] != "old" {
		t.Errorf("file = %v, error %v", f, err)
	}
}

func TestEveryBitFlipAndTruncationIsRejected(t *testing.T) {
	for _, f := range []File{{}, {
		Tensors:  map[string]*tensor.Dense{"w": newTensor([]float32{1, 2}, 2), "mask": newTensor([]bool{true}, 1)},
		Metadata: map[string]string{"a": `{"<":"\\"}`, "z": "1"},
	}} {
		data, err := f.Encode()
		must(t, err)
		if intact, err := Decode(data); err != nil || !intact.Verified {
			t.Fatalf("the intact file gives %v, error %v", intact, err)
		}
		for description, damaged := range corrupt.Copies(data) {
			if _, err := Decode(damaged); err == nil {
				t.Errorf("the %s was accepted", description)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range invalidFiles {
		f.Add(c.content)
	}
	f.Add(encodeTensorFile("F16", "[2,1]", "[0,4]", "abcd"))
	f.Add(encodeTensorFile("I64", "[]", "[0,8]", "abcdefgh"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Decode(data)
		if err != nil {
			return
		}
		first, err := file.Encode()
		must(t, err)
		file, err = Decode(first)
		must(t, err)
		if second, err := file.Encode(); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%q became %q, error %v", first, second, err)
		}
	})
}
