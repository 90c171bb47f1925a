package emalgo

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/convergence"
)

// A Result is a fitted model. It prints as a table.
type Result struct {
	// Estimates has an entry for each element of each of the Params, in order.
	Estimates []Estimate

	// Covariance is that of the Estimates, by Louis' identity. Those without a standard error have zeros.
	Covariance *mat.SymDense

	LogLik      float64 // the marginal log-likelihood log p(x; θ)
	LogLikError float64 // its Monte Carlo standard error
	AIC, BIC    float64
	Free        int // the number of free parameters, as AIC and BIC count them
	Groups      int // the number of independent groups of latent variables

	// Latent has an entry for each of the model's Latent nodes, in order.
	Latent []Posterior

	// Trace holds the start, and then θ after each Newton step or M-step.
	Trace []Iterate

	// Status says why the fit stopped.
	Status Status

	responses []fingerprint
	solution  *solution
}

// An Estimate is the estimate of one scalar.
type Estimate struct {
	Name    string // such as "sigma" or "beta[2]"
	Value   float64
	StdErr  float64 // 0 if Held or AtBoundary, and +Inf if Unidentified or AtInfinity
	MCError float64 // the standard deviation of Value from one seed to the next
	Kind    Kind

	bounds *bijector.Interval // of its constraint
	domain *bijector.Interval // the half line of an unconstrained scale

	holdsEstimate bool // it is Held at the estimate of an earlier Fit
}

// A Kind says whether an Estimate has a standard error, and if not, why.
type Kind int

// The kinds of estimate.
const (
	Regular      Kind = iota // it has a standard error
	Held                     // it was Fixed
	AtBoundary               // it is at a bound, or is the scale of a latent variable and is zero
	Unidentified             // the information is singular, and other values fit as well
	AtInfinity               // the likelihood keeps rising as it grows, and its Value is where the fit stopped
)

// A Posterior describes a latent node given the data, element by element.
type Posterior struct {
	Name         string
	Mean, StdDev []float64
}

// An Iterate is one entry of the trace.
type Iterate struct {
	Params []float64 // in the order of Result.Estimates
	LogLik float64   // a low-precision estimate, from a few draws
	Draws  int       // of the latent variables, since the last entry

	// Updates holds θ after each SAGD update of this M-step. Params is their average. Newton's method has none.
	Updates [][]float64
}

// A Status is the reason why a fit stopped.
type Status int

// The values of Status.
const (
	IterationLimit Status = iota // Settings.MaxIterations or SAGD.MSteps was reached before convergence
	DrawLimit                    // Settings.MaxDraws was reached with too much Monte Carlo error
	Stalled                      // the trust region shrank, and no step increased the likelihood
	Converged                    // θ is at a maximum, to within Settings.Tolerance
	Interrupted                  // the context was cancelled or its deadline passed
	NoMaximum                    // no parameter has a finite estimate, as under complete separation
	Multimodal                   // the posterior of the latent variables has a mode that the chains do not reach
)

func (s Status) String() string {
	switch s {
	case IterationLimit:
		return "the iterations ran out"
	case DrawLimit:
		return "the draws ran out"
	case Stalled:
		return "no step raised the likelihood"
	case Converged:
		return "converged"
	case Interrupted:
		return "the context ended the fit"
	case NoMaximum:
		return "the likelihood has no finite maximum"
	case Multimodal:
		return "the latent variables have separated posterior modes"
	}
	return fmt.Sprintf("Status(%d)", int(s))
}

// ErrNotConverged is wrapped by the error that Fit returns, beside its Result, when it stops short of a maximum.
// The packages solvers, langevinsampler and vae export the same value.
var ErrNotConverged = convergence.ErrNotConverged

// Interval is the Wald confidence interval at a level such as 0.95. For a bounded parameter or a variance it is
// made on the log or logit scale, and so stays within the bounds. That of an unconstrained scale is cut off at zero.
func (e Estimate) Interval(level float64) (lower, upper float64) {
	if !(level > 0 && level < 1) {
		return math.NaN(), math.NaN()
	}
	if e.StdErr == 0 {
		return e.Value, e.Value
	}
	b := bijector.Unbounded
	if e.bounds != nil {
		b = *e.bounds
	}
	u := b.Unconstrain(e.Value)
	halfWidth := distuv.UnitNormal.Quantile((1+level)/2) * e.StdErr / b.Jacobian(e.Value)
	if lower, upper = b.Constrain(u-halfWidth), b.Constrain(u+halfWidth); math.IsInf(e.StdErr, 1) {
		lower, upper = b.Lower, b.Upper
	}
	if e.domain != nil {
		return max(lower, e.domain.Lower), min(upper, e.domain.Upper)
	}
	return lower, upper
}
