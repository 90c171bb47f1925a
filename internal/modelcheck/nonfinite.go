package modelcheck

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/validate"
)

// maxUnexplainedBatches is how many non-finite batches are traced before the cause is taken to be the variables.
const maxUnexplainedBatches = 8

// ExplainNonFinite returns an error that names the input, the index and the value, if an element of the data makes one
// of the objectives or its gradient non-finite. That error wraps failure, without repeating its advice.
// Otherwise it returns failure itself. It evaluates each objective once at most on each example of its Feeds.
func ExplainNonFinite(failure error, models ...Model) error {
	if errors.As(failure, new(*dataError)) {
		return failure
	}
	for _, m := range models {
		message := ""
		_ = ir.Try(func() { message = findInvalidData(m) }) // A model that cannot be evaluated adds nothing to failure.
		if message != "" {
			return &dataError{message, failure}
		}
	}
	return failure
}

type dataError struct {
	message string
	failure error
}

func (e *dataError) Error() string { return e.message }
func (e *dataError) Unwrap() error { return e.failure }

func findInvalidData(m Model) string {
	e := newEvaluation(m)
	unexplainedCount := 0
	for batchIndex := range e.countBatches() {
		if e.evaluateBatch(batchIndex) != nil {
			break
		}
		symptom, roots := m.Name+" is not finite", []*ir.Node{e.objective}
		if e.isFinite(e.objective) {
			symptom = m.Name + " has a non-finite gradient"
			roots = slices.DeleteFunc(slices.Clone(e.gradients), e.isFinite)
		}
		if len(roots) == 0 {
			continue
		}
		if c := e.traceCause(roots); c != nil {
			return e.describeCause(c, symptom)
		}
		if unexplainedCount++; unexplainedCount == maxUnexplainedBatches {
			break
		}
	}
	return ""
}

func (e *evaluation) describeCause(c *cause, symptom string) string {
	var descriptions []string
	for _, element := range c.data {
		descriptions = append(descriptions, e.describeElement(element))
	}
	prefix := symptom + " because " + strings.Join(descriptions, " and ")
	target := "the data"
	if source := e.sources[c.data[0].node]; len(c.data) == 1 && source != nil && lower.GivenName(source) != "" {
		target = strconv.Quote(lower.GivenName(source))
	}
	switch {
	case !validate.IsFinite(e.getValue(c.data[0])):
		return prefix + ": correct " + target + ", or leave out the terms of missing data with ops.Where"
	case c.operation == nil:
		return prefix + ": correct " + target
	case isDensity(c.operation):
		return fmt.Sprintf("%s, which is outside the support or the parameter range of %s: correct %s",
			prefix, lower.Formula(c.operation, 1), target)
	}
	return fmt.Sprintf("%s, which is outside the domain of %s: correct %s",
		prefix, lower.Formula(c.operation, formulaDepth), target)
}

// describeElement states the name, index and value of an element of an input or a constant.
func (e *evaluation) describeElement(x element) string {
	value := strconv.FormatFloat(e.getValue(x), 'g', -1, 8*x.node.Type.Size())
	index, shape := e.locateInData(x)
	coordinates, source := shape.Unravel(index), e.sources[x.node]
	if source != nil && lower.GivenName(source) != "" {
		return ir.ElementName(lower.GivenName(source), coordinates) + " is " + value
	}
	kind := "constant"
	if source != nil && source.IsVar() {
		kind = "unnamed input"
	}
	return fmt.Sprintf("element %s of the %s of shape %v%s is %s",
		ir.ElementName("", coordinates), kind, shape, e.describeRole(source), value)
}

func (e *evaluation) describeRole(source *gorgonia.Node) string {
	consumer := e.consumers[source]
	if consumer == nil {
		return ""
	}
	position := slices.Index(lower.Arguments(consumer), source)
	if position == 0 && isDensity(consumer) {
		return " (the variate of " + lower.Formula(consumer, 1) + ")"
	}
	return fmt.Sprintf(" (argument %d of %s)", position+1, lower.Formula(consumer, 1))
}
