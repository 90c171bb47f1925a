package vae

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/tensorfile"
)

// Save writes Params and Fixed as a safetensors file with a checksum, each under the name and in the shape of its
// node. A name that several nodes have gets the suffix #2, #3 and so on.
//
// The file is replaced atomically. As with os.WriteFile, a symbolic link is followed, an existing file keeps
// its mode, and the umask decides that of a new one.
func (m *Model) Save(path string) error { return m.SaveWithMetadata(path, nil) }

// SaveWithMetadata is [Model.Save] with additional entries in the file's metadata, which loading ignores.
// The keys sagd.format, sagd.dense, sagd.checkpoint and sagd.checksum are reserved.
func (m *Model) SaveWithMetadata(path string, metadata map[string]string) (err error) {
	defer addPackagePrefix(&err)
	for _, key := range []string{versionKey, denseKey, checkpointKey, tensorfile.ChecksumKey} {
		if _, found := metadata[key]; found {
			return fmt.Errorf("metadata key %q is reserved", key)
		}
	}
	file, err := m.toFile()
	if err != nil {
		return err
	}
	maps.Copy(file.Metadata, metadata)
	return file.Write(path)
}

// Clone returns the model that [Model.Save] followed by [LoadDense] would give, without a file. The copy has its own
// graph and weights. The model must come from [NewDense], [LoadDense] or Clone.
func (m *Model) Clone() (_ *Model, err error) {
	defer addPackagePrefix(&err)
	file, err := m.toFile()
	if err != nil {
		return nil, err
	}
	if m.dense == nil {
		return nil, errors.New("Model.Clone requires a model from NewDense or LoadDense; it cannot copy a custom graph")
	}
	return m.dense.buildFromFile(file, m.dtype(), m.Shape().TotalSize())
}

// Load reads Params and Fixed from a safetensors file or a checkpoint, and converts them to the nodes' type.
// Names and shapes must match exactly. The model is unchanged if they do not, or if the file is damaged.
//
// Integer and bool tensors need no node. The model keeps those that have none, such as PyTorch's num_batches_tracked,
// and [Model.Save] writes them back.
func (m *Model) Load(path string) (err error) {
	defer addPackagePrefix(&err)
	file, err := readFile(path)
	if err != nil {
		return err
	}
	return wrapWithPath(path, m.loadWeights(file))
}

// LoadDense rebuilds a model from [NewDense], given a file that [Model.Save] or [Trainer.Save] wrote.
func LoadDense(path string) (_ *Model, err error) {
	defer addPackagePrefix(&err)
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	first := file.Tensors["encoder.0.weight"]
	if file.Metadata[denseKey] == "" || first == nil || first.Dims() != 2 || !isFloat(first.Dtype()) {
		return nil, fmt.Errorf("%s does not describe a dense model; build the model, and then call Model.Load", path)
	}
	d, err := decodeMetadata[storedDense](file, denseKey)
	if err != nil {
		return nil, wrapWithPath(path, err)
	}
	if 2*len(d.Hidden) > len(file.Tensors) {
		return nil, fmt.Errorf("%s describes %d hidden layers, but has %d tensors", path, len(d.Hidden), len(file.Tensors))
	}
	m, err := d.toDense().buildFromFile(file, first.Dtype(), first.Shape()[1])
	return m, wrapWithPath(path, err)
}

// buildFromFile builds a dense model and loads its weights from file.
func (d Dense) buildFromFile(file tensorfile.File, dt tensor.Dtype, inputWidth int) (*Model, error) {
	m, err := d.build(dt, inputWidth)
	if err == nil {
		err = m.loadWeights(file)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func wrapWithPath(path string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// weightsByName returns the nodes that a file stores, under unique names. Nodes of different graphs may share a name.
func (m *Model) weightsByName() (map[string]node, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	named := map[string]node{}
	for _, n := range removeDuplicates(slices.Concat(m.params(), m.Fixed)) {
		base := strings.ToValidUTF8(n.Name(), "?")
		name := base
		for i := 2; named[name] != nil || name == solverKey || name == curveKey || name == "__metadata__"; i++ {
			name = fmt.Sprintf("%s#%d", base, i)
		}
		named[name] = n
	}
	return named, nil
}

func (m *Model) toFile() (tensorfile.File, error) {
	file := tensorfile.File{Tensors: map[string]*tensor.Dense{}, Metadata: map[string]string{versionKey: formatVersion}}
	weights, err := m.weightsByName()
	if err != nil {
		return file, err
	}
	maps.Copy(file.Tensors, m.buffers)
	for name, n := range weights {
		file.Tensors[name] = getTensor(n)
	}
	if m.dense != nil {
		err = encodeMetadata(file, denseKey, newStoredDense(m.dense))
	}
	return file, err
}

func (m *Model) loadWeights(file tensorfile.File) error {
	weights, err := m.decodeWeights(file)
	if err == nil {
		m.setWeights(weights)
	}
	return err
}

// decodedWeights is the content of a file that has been checked against a model.
type decodedWeights struct {
	values  map[node]*tensor.Dense // in the type of each node
	buffers map[string]*tensor.Dense
}

func (m *Model) decodeWeights(file tensorfile.File) (decodedWeights, error) {
	decoded := decodedWeights{map[node]*tensor.Dense{}, map[string]*tensor.Dense{}}
	weights, err := m.weightsByName()
	if err != nil {
		return decoded, err
	}
	tensors := map[string]*tensor.Dense{}
	for name, t := range file.Tensors {
		switch {
		case name == solverKey || name == curveKey:
		case weights[name] == nil && !isFloat(t.Dtype()):
			decoded.buffers[name] = t
		default:
			tensors[name] = t
		}
	}
	if err := matchShapes(weights, tensors); err != nil {
		return decoded, err
	}
	params := m.params()
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		n := weights[name]
		if decoded.values[n], err = convertWeight(name, tensors[name], n.Dtype(), slices.Contains(params, n)); err != nil {
			return decoded, err
		}
	}
	return decoded, nil
}

// convertWeight validates a tensor, and converts it to its node's type. Fixed may hold infinities, as masks do.
func convertWeight(name string, t *tensor.Dense, dt tensor.Dtype, isParam bool) (*tensor.Dense, error) {
	if isParam && !isFloat(t.Dtype()) {
		return nil, fmt.Errorf("%s is %v, but Params need floats; dequantise it, or list the node in Fixed", name, t.Dtype())
	}
	if i := findFloat(t, func(x float64) bool { return math.IsNaN(x) || isParam && math.IsInf(x, 0) }); i >= 0 {
		return nil, fmt.Errorf("%s is %v", formatElement(name, t.Shape(), i), t.Get(i))
	}
	return convertTensor(name, t, dt)
}

func (m *Model) setWeights(decoded decodedWeights) {
	for n, value := range decoded.values {
		copyToNode(n, value)
	}
	m.buffers = decoded.buffers
}

// matchShapes returns an error that lists the weights and tensors without a counterpart of the same name and shape.
func matchShapes(weights map[string]node, tensors map[string]*tensor.Dense) error {
	var expected, found []string
	var hint string
	for name, n := range weights {
		if t := tensors[name]; t == nil || !slices.Equal(t.Shape(), n.Shape()) {
			expected = append(expected, fmt.Sprintf("%q %v", name, []int(n.Shape())))
			if s := n.Shape(); t != nil && len(s) == 2 && slices.Equal(t.Shape(), tensor.Shape{s[1], s[0]}) {
				hint = "\nPyTorch stores a Linear weight as (outputs, inputs): declare it so, and multiply by its transpose"
			}
		}
	}
	for name, t := range tensors {
		if n := weights[name]; n == nil || !slices.Equal(t.Shape(), n.Shape()) {
			found = append(found, fmt.Sprintf("%q %v", name, []int(t.Shape())))
		}
	}
	if expected == nil && found == nil {
		return nil
	}
	return fmt.Errorf("the weights do not match the model\nexpected: %s\nfound: %s%s",
		formatList(expected), formatList(found), hint)
}

func formatList(items []string) string {
	return cmp.Or(strings.Join(slices.Sorted(slices.Values(items)), ", "), "nothing else")
}
