package vae

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

const packagePrefix = "vae: "

var errNilContext = errors.New("ctx is nil")

// addPackagePrefix is deferred by exported functions. It does not wrap the errors that callers may test without
// unwrapping: those of a context, and those for os.IsNotExist.
func addPackagePrefix(err *error) {
	_, isPathError := (*err).(*fs.PathError) //nolint:errorlint // os.IsNotExist does not unwrap either
	if *err != nil && !isPathError && !isCancellation(*err) && !strings.HasPrefix((*err).Error(), packagePrefix) {
		*err = fmt.Errorf(packagePrefix+"%w", *err)
	}
}

// formatElement names the element with the given row-major index, as in data[3,0].
func formatElement(name string, shape tensor.Shape, index int) string {
	return ir.ElementName(name, ir.Shape(shape).Unravel(index))
}

func isCancellation(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
