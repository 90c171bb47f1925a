package emalgo_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/workers"
)

// getShardRange returns a worker's range of n groups. The ranges grow with the rank.
func getShardRange(g workers.Group, n int) (from, to int) {
	start := func(r int) int { return n * r * (r + 2) / (g.Size() * (g.Size() + 2)) }
	return start(g.Rank()), start(g.Rank() + 1)
}

// shard keeps a worker's groups, of the first grouping.
func (d mixedData) shard(g workers.Group) mixedData {
	from, to := getShardRange(g, countLevels(d.groupings[0]))
	local := mixedData{p: d.p, groupings: make([][]int, 1)}
	for i, k := range d.groupings[0] {
		if from <= k && k < to {
			local.y, local.trials = append(local.y, d.y[i]), append(local.trials, d.trials[i])
			local.x, local.groupings[0] = append(local.x, d.x[i*d.p:][:d.p]...), append(local.groupings[0], k-from)
		}
	}
	return local
}

func gammaShard(g workers.Group, x []float64) emalgo.Model {
	from, to := getShardRange(g, len(x))
	return gammaModel(x[from:to], 1)
}

// fitWithWorkers returns the result on which all the workers agree.
func fitWithWorkers(t *testing.T, size int, s emalgo.Settings, model func(workers.Group) emalgo.Model) *emalgo.Result {
	t.Helper()
	results := make([]*emalgo.Result, size)
	err := workers.Local(size, func(g workers.Group) (err error) {
		local := s
		local.Workers = g
		results[g.Rank()], err = emalgo.Fit(t.Context(), model(g), &local)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if r.String() != results[0].String() || !reflect.DeepEqual(r.Trace, results[0].Trace) {
			t.Errorf("the workers differ:\n%v\n%v", results[0], r)
		}
	}
	return results[0]
}

func TestWorkersReachTheReferenceFits(t *testing.T) {
	x, answers := readReference(t, "gamma-100").readFloats(0), readReference(t, "lsat").readFloats(0, 1, 2, 3, 4)
	herds, clusters := cbpp(t), boothHobert(t)
	for size := 1; size <= 3; size++ {
		for expected, model := range map[*referenceFit]func(workers.Group) emalgo.Model{
			&gammaReference: func(g workers.Group) emalgo.Model { return gammaShard(g, x) },
			&cbppReference:  func(g workers.Group) emalgo.Model { return herds.shard(g).model(0) },
			&boothReference: func(g workers.Group) emalgo.Model { return clusters.shard(g).model(1) },
			&lsatReference: func(g workers.Group) emalgo.Model {
				from, to := getShardRange(g, 1000)
				return raschModel(answers[5*from:5*to], 5, float64(g.Rank()))
			},
		} {
			res := fitWithWorkers(t, size, emalgo.Settings{}, model)
			t.Logf("%d workers have the error %+v", size, expected.check(t, res))
		}
	}
}

func TestWorkersMatchQuadrature(t *testing.T) {
	d := simulateMixed(1, 60, 1)
	res := fitWithWorkers(t, 3, emalgo.Settings{}, func(g workers.Group) emalgo.Model { return d.shard(g).model(0) })
	maximise(t, d.logLik, -0.5, 1, 1).check(t, res)
	if bic := -2*res.LogLik + 3*math.Log(60); res.Groups != 60 || math.Abs(res.BIC-bic) > 1e-9 {
		t.Errorf("%d groups and a BIC of %v, expected 60 and %v", res.Groups, res.BIC, bic)
	}
}

func TestWorkersMatchOneProcessUnderSAGD(t *testing.T) {
	x, s := simulateGamma(1, 100, 2, 0.5), emalgo.Settings{SAGD: &emalgo.SAGD{MSteps: 1, Updates: 40}, Tolerance: 0.2}
	model := func(g workers.Group) emalgo.Model { return gammaShard(g, x) }
	one, three := fitWithWorkers(t, 1, s, model), fitWithWorkers(t, 3, s, model)
	for j, e := range one.Estimates {
		if got := three.Estimates[j].Value; math.Abs(got-e.Value) > 0.05 {
			t.Errorf("%s is %v with three workers, and %v with one", e.Name, got, e.Value)
		}
	}
}

func TestErrorsReachEveryRank(t *testing.T) {
	x := simulateGamma(2, 30, 2, 0.5)
	crossed := mixedData{y: []float64{0, 1, 1, 0}, trials: ones(4), x: ones(4), p: 1}
	crossed.groupings = [][]int{{0, 0, 1, 1}, {0, 1, 0, 1}}
	type faultInjector = func(m *emalgo.Model, s *emalgo.Settings, cancel func())
	for expected, injectFault := range map[string]faultInjector{
		"rank 1: Model.LogJoint is not finite because x[1] is NaN": func(
			m *emalgo.Model, _ *emalgo.Settings, _ func()) {
			*m = gammaModel([]float64{1, math.NaN()}, 1)
		},
		"the same settings": func(_ *emalgo.Model, s *emalgo.Settings, _ func()) { s.Tolerance = 0.1 },
		"rank 1: disk full": func(_ *emalgo.Model, s *emalgo.Settings, _ func()) {
			s.Callback = func(emalgo.Iterate) error { return errors.New("disk full") }
		},
		"context canceled": func(_ *emalgo.Model, s *emalgo.Settings, cancel func()) {
			s.Callback = func(emalgo.Iterate) error { cancel(); return nil }
		},
		"cannot be split by rows": nil,
	} {
		_ = workers.Local(3, func(g workers.Group) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			m, s := gammaShard(g, x), emalgo.Settings{Workers: g}
			if injectFault == nil {
				m = crossed.model(1)
			} else if g.Rank() == 1 {
				injectFault(&m, &s, cancel)
			}
			if res, err := emalgo.Fit(ctx, m, &s); (res != nil) != errors.Is(err, context.Canceled) ||
				err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("rank %d got %v, expected %q", g.Rank(), err, expected)
			}
			return nil
		})
	}
}

func TestWorkersUseTheSeedOfRankZero(t *testing.T) {
	d := simulateMixed(1, 20, 1)
	expected := fitWithWorkers(t, 2, emalgo.Settings{Seed: 7}, func(g workers.Group) emalgo.Model {
		return d.shard(g).model(1)
	})
	err := workers.Local(2, func(g workers.Group) error {
		s := emalgo.Settings{Seed: 7 + uint64(g.Rank()), Workers: g}
		res, err := emalgo.Fit(t.Context(), d.shard(g).model(1), &s)
		if err == nil && !reflect.DeepEqual(res.Trace, expected.Trace) {
			t.Errorf("rank %d has the trace %v, expected %v", g.Rank(), res.Trace, expected.Trace)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
