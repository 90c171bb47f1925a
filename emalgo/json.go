package emalgo

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// A jsonFloat is written as a number, or as one of the strings "+Inf", "-Inf" and "NaN".
type jsonFloat float64

func (x jsonFloat) MarshalJSON() ([]byte, error) {
	if validate.IsFinite(float64(x)) {
		return json.Marshal(float64(x))
	}
	return json.Marshal(fmt.Sprint(float64(x)))
}

func (x *jsonFloat) UnmarshalJSON(data []byte) error {
	for _, special := range []float64{math.Inf(1), math.Inf(-1), math.NaN()} {
		if data[0] == '"' && string(data) == strconv.Quote(fmt.Sprint(special)) {
			*x = jsonFloat(special)
			return nil
		}
	}
	return json.Unmarshal(data, (*float64)(x))
}

// A floatVector is written as an array of jsonFloat.
type floatVector []float64

func (v floatVector) MarshalJSON() ([]byte, error) {
	return json.Marshal(convertSlice(v, func(x float64) jsonFloat { return jsonFloat(x) }))
}

func (v *floatVector) UnmarshalJSON(data []byte) error {
	var elements []jsonFloat
	err := json.Unmarshal(data, &elements)
	*v = convertSlice(elements, func(x jsonFloat) float64 { return float64(x) })
	return err
}

// A floatMatrix is a list of rows.
type floatMatrix []floatVector

// UnmarshalJSON also accepts {}, which is what the Covariance of a Result used to be written as.
func (m *floatMatrix) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &struct{}{}) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]floatVector)(m))
}

func copyRows(m mat.Matrix) floatMatrix {
	count, _ := m.Dims()
	rows := make(floatMatrix, count)
	for i := range rows {
		rows[i] = mat.Row(nil, i, m)
	}
	return rows
}

func (m floatMatrix) toDense() *mat.Dense {
	return mat.NewDense(len(m), len(m[0]), slices.Concat(m...))
}

func (m floatMatrix) hasShape(rowCount, columnCount int) bool {
	return len(m) == rowCount && !slices.ContainsFunc(m, func(row floatVector) bool { return len(row) != columnCount })
}

// convertSlice applies convert to each element. A nil slice stays nil.
func convertSlice[From, To any](from []From, convert func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = convert(x)
	}
	return to
}

type storedEstimate struct {
	Name    string      `json:"Name"`
	Value   jsonFloat   `json:"Value"`
	StdErr  jsonFloat   `json:"StdErr"`
	MCError jsonFloat   `json:"MCError"`
	Kind    Kind        `json:"Kind"`
	Bounds  floatVector `json:"Bounds,omitempty"`
	Domain  floatVector `json:"Domain,omitempty"`

	HoldsEstimate bool `json:"HoldsEstimate,omitempty"`
}

// MarshalJSON writes the fields, and the bounds that Interval uses. See Result.MarshalJSON for values that are not
// finite.
func (e Estimate) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedEstimate{
		e.Name, jsonFloat(e.Value), jsonFloat(e.StdErr), jsonFloat(e.MCError), e.Kind,
		encodeInterval(e.bounds), encodeInterval(e.domain), e.holdsEstimate,
	})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (e *Estimate) UnmarshalJSON(data []byte) error {
	var s storedEstimate
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	if e == nil {
		return errors.New("emalgo: UnmarshalJSON on a nil *Estimate")
	}
	for _, ends := range []floatVector{s.Bounds, s.Domain} {
		if ends != nil && (len(ends) != 2 || !(ends[0] < ends[1])) {
			return fmt.Errorf("emalgo: estimate %q has the bounds %v in the JSON, expected an interval", s.Name, ends)
		}
	}
	*e = Estimate{
		s.Name, float64(s.Value), float64(s.StdErr), float64(s.MCError), s.Kind,
		decodeInterval(s.Bounds), decodeInterval(s.Domain), s.HoldsEstimate,
	}
	return nil
}

func encodeInterval(b *bijector.Interval) floatVector {
	if b == nil {
		return nil
	}
	return floatVector{b.Lower, b.Upper}
}

func decodeInterval(ends floatVector) *bijector.Interval {
	if ends == nil {
		return nil
	}
	return &bijector.Interval{Lower: ends[0], Upper: ends[1]}
}

type storedPosterior struct {
	Name   string      `json:"Name"`
	Mean   floatVector `json:"Mean"`
	StdDev floatVector `json:"StdDev"`
}

type storedIterate struct {
	Params  floatVector `json:"Params"`
	LogLik  jsonFloat   `json:"LogLik"`
	Draws   int         `json:"Draws"`
	Updates floatMatrix `json:"Updates"`
}

type storedResult struct {
	Estimates   []Estimate        `json:"Estimates"`
	Covariance  floatMatrix       `json:"Covariance"`
	LogLik      jsonFloat         `json:"LogLik"`
	LogLikError jsonFloat         `json:"LogLikError"`
	AIC         jsonFloat         `json:"AIC"`
	BIC         jsonFloat         `json:"BIC"`
	Free        int               `json:"Free"`
	Groups      int               `json:"Groups"`
	Latent      []storedPosterior `json:"Latent"`
	Trace       []storedIterate   `json:"Trace"`
	Status      Status            `json:"Status"`
	Responses   []fingerprint     `json:"Responses,omitempty"`
	Solution    *solution         `json:"Solution,omitempty"`
}

// MarshalJSON writes the fields under their own names, with Covariance as an array of rows, and all that the methods of
// a Result need. JSON has no numbers that are not finite, so those are the strings "+Inf", "-Inf" and "NaN".
func (r Result) MarshalJSON() ([]byte, error) {
	s := storedResult{
		Estimates: r.Estimates, LogLik: jsonFloat(r.LogLik), LogLikError: jsonFloat(r.LogLikError),
		AIC: jsonFloat(r.AIC), BIC: jsonFloat(r.BIC), Free: r.Free, Groups: r.Groups, Status: r.Status,
		Responses: r.responses, Solution: r.solution,
	}
	if r.Covariance != nil {
		s.Covariance = copyRows(r.Covariance)
	}
	s.Latent = convertSlice(r.Latent, func(p Posterior) storedPosterior {
		return storedPosterior{p.Name, p.Mean, p.StdDev}
	})
	s.Trace = convertSlice(r.Trace, func(i Iterate) storedIterate {
		updates := convertSlice(i.Updates, func(row []float64) floatVector { return row })
		return storedIterate{i.Params, jsonFloat(i.LogLik), i.Draws, updates}
	})
	return json.Marshal(s)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Result) UnmarshalJSON(data []byte) error {
	var s storedResult
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	count := len(s.Covariance)
	switch {
	case r == nil:
		return errors.New("emalgo: UnmarshalJSON on a nil *Result")
	case !s.Covariance.hasShape(count, count):
		return fmt.Errorf("emalgo: the Covariance in the JSON has %d rows, but is not square", count)
	case s.Solution != nil && !s.Solution.hasConsistentShapes():
		return errors.New("emalgo: the arrays of the Solution in the JSON have inconsistent lengths")
	}
	*r = Result{
		Estimates: s.Estimates, LogLik: float64(s.LogLik), LogLikError: float64(s.LogLikError),
		AIC: float64(s.AIC), BIC: float64(s.BIC), Free: s.Free, Groups: s.Groups, Status: s.Status,
		responses: s.Responses, solution: s.Solution,
	}
	if count > 0 {
		r.Covariance = mat.NewSymDense(count, slices.Concat(s.Covariance...))
	}
	r.Latent = convertSlice(s.Latent, func(p storedPosterior) Posterior { return Posterior{p.Name, p.Mean, p.StdDev} })
	r.Trace = convertSlice(s.Trace, func(i storedIterate) Iterate {
		updates := convertSlice(i.Updates, func(row floatVector) []float64 { return row })
		return Iterate{i.Params, float64(i.LogLik), i.Draws, updates}
	})
	return nil
}

func (s *solution) hasConsistentShapes() bool {
	p, count := len(s.Scale), len(s.Values)
	return p > 0 && count > 0 && s.Jacobian.hasShape(p, count) &&
		s.Covariance.hasShape(p, p) && s.Noise.hasShape(p, p) &&
		s.Null.hasShape(len(s.Null), p) && s.Divergent.hasShape(len(s.Divergent), p) &&
		(len(s.Limits) == 0 || s.Limits.hasShape(2, count))
}
