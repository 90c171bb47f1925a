// Package logistic is the experiment on which the solvers are compared: logistic regression on an image's pixels, with
// a ridge penalty and no intercept. Its objective and optimum are computed in plain Go, independently of the solvers.
package logistic

import (
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/datasets/mnist"
)

const (
	// Penalty is λ in the objective, mean loss + λ/2·|w|².
	Penalty = 1e-4
	// MaxPixels keeps the Hessian of Newton's method within 128 MiB.
	MaxPixels = 4096

	maxPixelValue = 255
)

// A Problem is the binary classification of the upper half of the labels against the lower: for digits, 5 to 9
// against 0 to 4.
type Problem struct {
	images, labels *tensor.Dense // for the solvers
	examples       []example
}

type example struct {
	label         float64 // ±1
	nonzeroPixels []pixel // Most pixels are zero.
}

type pixel struct{ index, value uint16 }

// New returns the problem for a set of images.
func New(set mnist.Set) (*Problem, error) {
	pixelCount := set.Rows * set.Cols
	if pixelCount > MaxPixels {
		return nil, fmt.Errorf("images of %d×%d exceed the limit of %d pixels", set.Rows, set.Cols, MaxPixels)
	}
	minLabel, maxLabel := int(slices.Min(set.Labels)), int(slices.Max(set.Labels))
	if minLabel == maxLabel {
		return nil, fmt.Errorf("all images have the label %d; classification needs at least two labels", minLabel)
	}
	labels := make([]float64, set.Len())
	p := &Problem{
		images:   set.Float64(),
		labels:   tensor.New(tensor.WithBacking(labels)),
		examples: make([]example, set.Len()),
	}
	var nonzeroPixels []pixel
	for i, label := range set.Labels {
		nonzeroPixels = nonzeroPixels[:0]
		for j, value := range set.Pixels[i*pixelCount:][:pixelCount] {
			if value != 0 {
				nonzeroPixels = append(nonzeroPixels, pixel{uint16(j), uint16(value)})
			}
		}
		if labels[i] = -1; 2*int(label) > minLabel+maxLabel {
			labels[i] = 1
		}
		p.examples[i] = example{label: labels[i], nonzeroPixels: slices.Clone(nonzeroPixels)}
	}
	return p, nil
}

func (e example) margin(w []float64) (m float64) {
	for _, nonzero := range e.nonzeroPixels {
		m += w[nonzero.index] * float64(nonzero.value)
	}
	return e.label * m / maxPixelValue
}
