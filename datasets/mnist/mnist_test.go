package mnist

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

type directory map[string][]byte

var tiny = Data{
	Train: Set{2, 3, []byte{0, 51, 102, 153, 204, 255, 255, 255, 255, 0, 0, 0}, []byte{1, 26}},
	Test:  Set{2, 3, []byte{1, 2, 3, 4, 5, 6}, []byte{7}},
}

func newTinyFiles() directory {
	return directory{
		trainImages: encodeIDX(tiny.Train.Pixels, 2, 2, 3), trainLabels: encodeIDX(tiny.Train.Labels, 2),
		testImages: encodeIDX(tiny.Test.Pixels, 1, 2, 3), testLabels: encodeIDX(tiny.Test.Labels, 1),
	}
}

func encodeIDX(data []byte, shape ...uint32) []byte {
	b := []byte{0, 0, 8, byte(len(shape))}
	for _, d := range shape {
		b = binary.BigEndian.AppendUint32(b, d)
	}
	return append(b, data...)
}

func compress(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data)
	w.Close()
	return b.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f directory) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, content, 0o644))
	}
	return dir
}

func assertLoadsTiny(t *testing.T, path string) (name string) {
	t.Helper()
	actual, err := Load(path)
	must(t, err)
	if !reflect.DeepEqual(Data{Train: actual.Train, Test: actual.Test}, tiny) {
		t.Errorf("got %v, expected %v", *actual, tiny)
	}
	return actual.Name
}

func assertErrorContains(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got error %v, expected one with %q", err, phrase)
		}
	}
}

func TestLoadAcceptsNamingAndCompressionVariants(t *testing.T) {
	for name, save := range map[string]func(f directory, name string, b []byte){
		"gzipped":         func(f directory, n string, b []byte) { f[n+".gz"] = compress(b) },
		"unzipped as .gz": func(f directory, n string, b []byte) { f[n+".gz"] = b },
		"gzipped, no .gz": func(f directory, n string, b []byte) { f[n] = compress(b) },
		"both":            func(f directory, n string, b []byte) { f[n], f[n+".gz"] = b, compress(b) },
		"capitals":        func(f directory, n string, b []byte) { f[strings.ToUpper(n)] = b },
		"leftovers":       func(f directory, n string, b []byte) { f[n], f["._"+n], f[n+"123"] = b, nil, nil },
		"dots, and directories": func(f directory, n string, b []byte) {
			f[strings.Replace(n, "-idx", ".idx", 1)], f[n+"/"+n] = b, b
		},
		"EMNIST": func(f directory, n string, b []byte) {
			f["emnist-letters-"+strings.Replace(n, "t10k", "test", 1)] = b
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := directory{}
			for part, content := range newTinyFiles() {
				save(f, part, content)
			}
			assertLoadsTiny(t, f.write(t))
		})
	}
}

func TestLoadNamesPathAndCause(t *testing.T) {
	valid := newTinyFiles()[trainImages]
	flipped := compress(valid)
	flipped[len(flipped)-6] ^= 1
	for _, c := range []struct {
		content []byte
		cause   string
	}{
		{nil, "empty"},
		{[]byte("<!DOCTYPE html><title>403</title>"), "text/html"},
		{valid[:3], "truncated"},
		{valid[:9], "truncated"},
		{valid[:20], "4 of the 12 bytes"},
		{compress(valid)[:5], "truncated"},
		{compress(valid)[:30], "truncated"},
		{flipped, "checksum"},
		{encodeIDX(make([]byte, 13), 2, 2, 3), "more than"},
		{newTinyFiles()[trainLabels], "wrong kind"},
		{[]byte{0, 0, 0x0d, 3}, "type 0x0d"},
		{encodeIDX(make([]byte, 18), 3, 2, 3), "3 images"},
		{encodeIDX(make([]byte, 12), 2, 3, 2), "3×2"},
		{encodeIDX(nil, 0, 2, 3), "no data"},
		{encodeIDX(nil, 1<<30, 1<<31, 1<<31), "limit"},
	} {
		f := newTinyFiles()
		f[trainImages] = c.content
		dir := f.write(t)
		_, err := Load(dir)
		assertErrorContains(t, err, filepath.Join(dir, trainImages), c.cause)
	}
}

func TestLoadMissingOrAmbiguous(t *testing.T) {
	_, err := Load(t.TempDir())
	assertErrorContains(t, err, "holds no file")

	f := newTinyFiles()
	delete(f, testLabels)
	_, err = Load(f.write(t))
	assertErrorContains(t, err, testLabels, "missing")

	f = newTinyFiles()
	f[testLabels+".gz"] = compress(encodeIDX([]byte{8}, 1))
	_, err = Load(f.write(t))
	assertErrorContains(t, err, testLabels+".gz", "differ")

	f = directory{}
	for name, content := range newTinyFiles() {
		f["digits-"+name], f["letters-"+name] = nil, content
	}
	dir := f.write(t)
	_, err = Load(dir)
	assertErrorContains(t, err, "digits-train*, letters-train*")
	if name := assertLoadsTiny(t, filepath.Join(dir, "letters-"+testLabels)); name != "letters" {
		t.Errorf("got the name %q", name)
	}
}

func TestDeclaredSizeIsNotPreallocated(t *testing.T) {
	file := compress(encodeIDX(make([]byte, 1000), 1024, 1024, 1024))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := decodeIDX(bytes.NewReader(file), imageRank)
	runtime.ReadMemStats(&after)
	assertErrorContains(t, err, "truncated")
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestTransposed(t *testing.T) {
	expected := Set{3, 2, []byte{0, 153, 51, 204, 102, 255, 255, 0, 255, 0, 255, 0}, []byte{1, 26}}
	if actual := tiny.Train.Transposed(); !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func TestFloat64(t *testing.T) {
	x := tiny.Train.Float64()
	expected := []float64{0, .2, .4, .6, .8, 1, 1, 1, 1, 0, 0, 0}
	if !x.Shape().Eq([]int{2, 6}) || !reflect.DeepEqual(x.Data(), expected) {
		t.Errorf("got %v", x)
	}
}

func FuzzDecodeIDX(f *testing.F) {
	for _, content := range newTinyFiles() {
		f.Add(content)
		f.Add(compress(content))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		a, err := decodeIDX(bytes.NewReader(file), imageRank)
		if err != nil {
			return
		}
		encoded := encodeIDX(a.data, uint32(a.shape[0]), uint32(a.shape[1]), uint32(a.shape[2]))
		if len(a.data) != a.shape[0]*a.shape[1]*a.shape[2] || file[0] == 0 && !bytes.Equal(encoded, file) {
			t.Errorf("read %v from %v", a, file)
		}
	})
}

func TestInvalidSetDoesNotPanic(t *testing.T) {
	for _, set := range []Set{{}, {Rows: 2, Cols: 3}, {2, 3, make([]byte, 5), []byte{1}}, {-1, -1, []byte{0}, []byte{1}}} {
		if set.Float32() != nil || set.Float64() != nil || set.Transposed().Len() != 0 {
			t.Errorf("%+v yields images", set)
		}
	}
}

func TestFetchRefusesNilContext(t *testing.T) {
	_, err := Fetch(nil, "") //nolint:staticcheck // The nil context is the input under test.
	assertErrorContains(t, err, "mnist: the context is nil")
}
